"""What a release has stored must still open whole. The samples in `stored` are never made again.

Replays are in `test_replays.py`, and the backend's formats and saved worlds in `stored/backend`.
"""

import math
import shutil
from pathlib import Path

from arena import Arena
from paths import STORED
from saved_game import ANN, BOB, Job, Second, enter
from stored_types import Adventure, Adventurer, Item, Marker, Tile, assert_has_values
from support import play_until

import tickwire as tw
from tickwire.testing import Simulation
from tickwire.transport.ticket_signing import TicketVerifier

WRITTEN_AT = 1.8e9
PUBLIC_KEY = "eba9da0ba79fadef19665a15f138d42577b70a989f686d4deefc759d50b3d159"
ISSUER = "3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29"


def test_a_key_file_of_version_1(tmp_path):
    path = Path(shutil.copy(STORED / "key-1.txt", tmp_path))
    assert tw.Identity.load(path).key.hex() == PUBLIC_KEY
    assert path.read_bytes() == (STORED / "key-1.txt").read_bytes()


def test_a_ban_file_of_version_1(tmp_path):
    bans = tw.Bans(shutil.copy(STORED / "bans-1.db", tmp_path), clock=lambda: WRITTEN_AT)
    assert [(ban.id, ban.key, ban.address, ban.reason, ban.until) for ban in bans] == [
        (1, bytes(range(32)), None, "tricheur \u00e0 vie", math.inf),
        (3, None, "203.0.113.7", "spam", WRITTEN_AT + 3600),
        (4, bytes(32), "2001:db8::/64", "", math.inf),
    ]
    assert "spam" in bans.notice(b"k" * 32, "203.0.113.7")
    assert bans.add(key=b"k" * 32).id == 5


def test_a_ticket_of_version_1(tmp_path):
    identity = tw.Identity.load(shutil.copy(STORED / "key-1.txt", tmp_path))
    verifier, ticket = (
        TicketVerifier("c" * 32, lambda: WRITTEN_AT, required=True),
        STORED / "ticket-1.txt",
    )
    verifier.issuer = bytes.fromhex(ISSUER)
    with tw.Server(Arena, 0, identity=identity, lan=False) as server:
        server.take_tickets(verifier, bytes(32))
        address = f"127.0.0.1:{server.start().port}"
        with tw.connect(Arena, address, ticket=ticket.read_text()) as client:
            play_until(lambda: client.connected, client)
            (shown,) = server.call(lambda game: [each.ticket for each in game.players]).result()
    account = tw.types.Account("a" * 32, "Ren\u00e9e")
    assert shown == tw.types.Ticket(account, "b" * 32, team=1, teams=2, players=4, private=True)


def test_a_saved_game_of_version_1(tmp_path):
    sim = Simulation(Second, save=shutil.copy(STORED / "save-1.json", tmp_path))
    game = sim.game
    assert (game.visits, game.chest.coins, [player.id for player in game.players]) == (3, 12, [1])
    _, hero = enter(sim, ANN)
    assert (hero.x, hero.coins, hero.mana, hero.job) == (1 / 3, 50, 3, Job.SMITH)
    assert (hero.bag, hero.skills, hero.secret) == (["\u00e9p\u00e9e"], {"dig": 0.1}, b"\xff")
    assert hero.friends[0].heat == 900 and game.chest.opened_by is hero
    _, other = enter(sim, BOB, ticket=tw.types.Ticket(tw.types.Account("bob")))
    assert other.coins == 2


def test_a_saved_game_of_version_1_with_every_type(tmp_path):
    sim = Simulation(Adventure, save=shutil.copy(STORED / "save-1-types.json", tmp_path))
    sim.join(identity=ANN, fps=10)
    sim.run(0.5)
    game = sim.game
    (marker,), (wild, anns) = game.world.all(Marker), game.world.all(Adventurer)
    assert_has_values(wild, marker)
    assert_has_values(anns, marker)
    assert game.tiles[39, 16:19] == [Tile.DIRT, Tile.ROCK, Tile.DIRT]
    assert game.players[0].best == Item("gem", 2) and marker.pos == (1.5, -2)
