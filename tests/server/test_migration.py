"""Host migration, in the simulator."""

import pytest
from arena import Arena, Controls, Rock, Ship
from migrating_game import Card, MigratingGame
from support import own, run_until

import tickwire as tw
from tickwire.demos.saucers.game import Saucers
from tickwire.replication.migration_snapshot import MatchMetadata
from tickwire.testing import Link, Simulation


def hosted(guests=3, link="typical", game=MigratingGame, seed=1, **options):
    """A simulation, its host, its guests and their links."""
    sim = Simulation(game, seed=seed, **options)
    host, links, clients = sim.join(host=True), [Link.named(link) for _ in range(guests)], []
    run_until(sim, lambda: host.connected)
    for each in links:
        moving = Controls(dx=1) if isinstance(sim.game, MigratingGame) else None
        clients.append(sim.join(each, lambda _, moving=moving: moving, **options))
        run_until(sim, lambda: clients[-1].connected)
    sim.run(2)
    return sim, host, clients, links


def hosts(clients):
    return {client.host.id if client.connected else None for client in clients}


def moved(sim, clients, to, limit):
    run_until(sim, lambda: hosts(clients) == {to}, limit)
    assert [client.player.id for client in clients if client.server] == [to]


@pytest.mark.parametrize("link", ["perfect", "bad"])
@pytest.mark.parametrize("seed", [1, 2])
def test_after_a_crash_the_others_play_on_within_5_s_with_what_they_had(link, seed):
    sim, host, clients, _ = hosted(link=link, seed=seed)
    old, before = sim.game, [(c.player, c.game, c.view, own(c), own(c, Card)) for c in clients]
    xs, tick = [ship.x for ship in old.world.all(Ship)[1:]], old.tick
    assert hosts([host, *clients]) == {1}
    sim.freeze(host)
    moved(sim, clients, 2, limit=5)
    assert sim.game is not old and sim.game.tick > tick - 60
    assert all(ship.x > x - 5 for ship, x in zip(sim.game.world.all(Ship), xs, strict=True))
    sim.run(3)
    assert sim.game.comings == ["leave 1"]
    assert [(c.player, c.game, c.view, own(c), own(c, Card)) for c in clients] == before
    for client, x in zip(clients, xs, strict=True):
        assert own(client).x > x + 10 and own(client, Card).ship is own(client)
        assert [card.score for card in client.view.all(Card)] == [200, 300, 400]
    request = clients[2].game.say("still here")
    sim.run(1)
    assert request.status == "confirmed" and clients[1].game.heard == [(4, "still here")]


def test_a_backup_host_does_not_decode_its_snapshot_on_every_frame(monkeypatch):
    sim, *_ = hosted(guests=1, link="perfect")
    decode, decoded = MatchMetadata.decode, []
    monkeypatch.setattr(MatchMetadata, "decode", lambda data: decoded.append(data) or decode(data))
    sim.run(1)
    assert 0 < len(decoded) < 10


def test_a_host_that_leaves_hands_over_at_once_and_nothing_is_lost():
    sim, host, clients, _ = hosted()
    old, events = sim.game, []
    card = old.world.all(Card)[2]
    card.secret, card.trail = 1 / 3, {"b": [1 / 7], "a": []}
    old.notes, old.round = b"outside the fields", 7
    rock = old.world.spawn(Rock(data=b"new"))
    sim.run(1 / 60)
    host.close()
    while hosts(clients) != {2} or sim.game is old:
        sim.run(1 / 60)
        events += clients[1].events
        assert sim.game.tick < old.tick + 90
    sim.run(0.5)
    game, card = sim.game, sim.game.world.get(card.id)
    assert (card.secret, list(card.trail.items())) == (1 / 3, [("b", [1 / 7]), ("a", [])])
    assert (game.notes, game.round, card.local) == (b"outside the fields", 7, "made")
    assert game.world.get(rock.id).data == b"new" and game.world.spawn(Rock()).id > rock.id
    gone = [event.entity for event in events if isinstance(event, tw.Despawned)]
    assert {entity.owner.id for entity in gone} <= {1}
    assert old.comings.count("leave 2") == 0 and own(clients[1], Card).secret == 0
    card.trail["a"].append(2.0)
    sim.run(0.5)
    assert own(clients[1], Card).trail["a"] == [2.0]


@pytest.mark.parametrize("guests", [2, 3])
@pytest.mark.parametrize("unlucky", [0, 1])
@pytest.mark.parametrize("cut", ["from all", "from the host"])
def test_one_bad_link_cannot_split_the_match(guests, unlucky, cut):
    sim, host, clients, links = hosted(guests, "perfect")
    game, client = sim.game, clients[unlucky]
    if cut == "from all":
        links[unlucky].loss = 1
        sim.run(6)
        assert client.reconnecting
        links[unlucky].loss = 0
        sim.run(2)
        assert hosts(clients) == {1}
    else:
        sim.separate(host, client)
        run_until(sim, lambda: client.error)
        assert client.error.cause is tw.Cause.TIMEOUT
        assert hosts([each for each in clients if each is not client]) == {1}
    assert sim.game is game and host.connected and not any(each.server for each in clients)


def test_an_awful_network_and_a_frozen_window_move_nothing():
    sim, host, clients, _ = hosted(link="awful")
    game = sim.game
    for client in (host, *clients):
        sim.freeze(client, 5)
    sim.run(20)
    sim.stall(2)
    sim.run(5)
    assert sim.game is game and hosts(clients) == {1}


def test_the_second_backup_host_takes_over_when_the_first_has_died_too():
    sim, host, clients, _ = hosted(4)
    sim.freeze(host)
    sim.freeze(clients[0])
    moved(sim, clients[1:], 3, limit=5)
    sim.run(26)
    assert sim.game.comings == ["leave 1", "drop 2", "leave 2"]
    assert len(sim.game.world.all(Ship)) == 3


def test_and_when_the_first_dies_as_it_takes_over():
    sim, host, clients, _ = hosted(4)
    sim.freeze(host)
    run_until(sim, lambda: clients[0].server)
    sim.run(0.1)
    sim.freeze(clients[0])
    moved(sim, clients[1:], 3, limit=5)


@pytest.mark.parametrize("newcomers_rtt", [0.1, 1.4])
def test_a_newcomer_that_the_backup_host_has_not_heard_of_follows_the_others(newcomers_rtt):
    sim, host, clients, _ = hosted(link="perfect")
    sim.separate(host, clients[0])
    clients.append(sim.join(link := Link()))
    run_until(sim, lambda: clients[-1].host)
    sim.run(0.1)
    sim.freeze(host)
    link.rtt = newcomers_rtt
    moved(sim, clients, 2, limit=15)
    sim.run(3)
    assert [card.owner.id for card in clients[-1].view.all(Card)] == [2, 3, 4, 5]
    clients[0].close()
    moved(sim, clients[1:], 3, limit=15)


def test_a_match_passes_from_hand_to_hand_and_takes_newcomers_with_its_password():
    sim, host, clients, _ = hosted(3, password="pw")
    host.close()
    moved(sim, clients, 2, limit=2)
    stranger, late = sim.join(), sim.join(password="pw")
    sim.run(2)
    assert stranger.error.cause is tw.Cause.PASSWORD and late.player.id == 5
    clients.append(late)
    sim.freeze(clients.pop(0))
    moved(sim, clients, 3, limit=5)
    while len(clients) > 1:
        sim.run(1.5)
        clients.pop(0).close()
        moved(sim, clients, clients[0].player.id, limit=2)
    sim.run(0.5)
    assert [card.score for card in late.view.all(Card)] == [500]


def test_a_host_that_was_only_stalled_is_told_and_those_who_still_hear_it_follow():
    sim, host, clients, _ = hosted(3)
    sim.stall(4)
    moved(sim, clients, 2, limit=5)
    sim.run(2)
    assert host.error.cause is tw.Cause.MIGRATED and "new one" in host.error.reason
    sim, host, clients, _ = hosted(3)
    for client in clients[1:]:
        sim.separate(host, client)
    moved(sim, clients, 2, limit=5)


def test_a_lone_guest_takes_over_only_when_told_that_the_host_is_not_there():
    sim, host, (client,), _ = hosted(1)
    sim.freeze(host)
    moved(sim, [client], 2, limit=5)
    sim, host, (client,), (link,) = hosted(1)
    link.loss = 1
    run_until(sim, lambda: client.error)
    assert client.error.cause is tw.Cause.TIMEOUT and client.server is None and host.connected


@pytest.mark.parametrize("guests", [2, 4])
def test_those_who_hear_the_goodbye_and_those_who_do_not_agree(guests):
    sim, host, clients, _ = hosted(guests)
    for client in clients[1::2]:
        sim.separate(host, client)
    host.close()
    moved(sim, clients, 2, limit=5)


def test_an_outage_or_a_slow_start_in_the_middle_of_a_move_splits_nothing():
    sim, host, clients, links = hosted(2)
    sim.freeze(host)
    run_until(sim, lambda: clients[1].host.id == 2)
    links[1].loss = 1
    sim.run(7)
    links[1].loss = 0
    moved(sim, clients, 2, limit=3)


@pytest.mark.parametrize("how", ["closes", "crashed"])
def test_a_guest_who_goes_with_the_host_is_not_waited_for(how):
    sim, host, clients, _ = hosted(2)
    if how == "crashed":
        sim.freeze(clients[0])
        sim.run(2)
    host.close()
    clients[0].close()
    moved(sim, clients[1:], 3, limit=2)


def test_a_host_that_was_cut_off_is_told_when_it_is_back():
    sim, host, clients, _ = hosted(3)
    old, link = sim.game, sim.machine_of(host).link
    link.loss = 1
    moved(sim, clients, 2, limit=5)
    sim.run(2)
    link.loss = 0
    run_until(sim, lambda: host.error, limit=3)
    assert host.error.cause is tw.Cause.MIGRATED and "leave 1" not in old.comings


def test_viewpoints_go_along_and_the_first_calls_reach_everyone():
    class Watchful(MigratingGame):
        interest = tw.Radius(5)

        def on_leave(self, player):
            self.hear(player.id, "has left")

    sim, host, clients, _ = hosted(3, game=Watchful)
    rock = sim.game.world.spawn(Rock(x=900))
    sim.game.players[2].viewpoint, sim.game.players[3].viewpoint = rock, [(900, 0), (0, 1)]
    sim.run(1)
    sim.freeze(host)
    moved(sim, clients, 2, limit=5)
    sim.run(1)
    assert [client.view.get(rock.id) is not None for client in clients] == [False, True, True]
    assert all(client.game.heard == [(1, "has left")] for client in clients)


def test_a_ban_that_is_over_stays_over_and_one_on_an_address_spares_those_who_were_seated():
    sim, host, clients, _ = hosted(2)
    identity = tw.Identity()
    sim.join(identity=identity)
    sim.join(address=sim.game.players[2].address)
    sim.run(1)
    sim.game.ban(sim.game.players[3], seconds=1, address=False)
    sim.game.ban(sim.game.players[4])
    sim.run(2)
    host.close()
    moved(sim, clients, 2, limit=2)
    back = sim.join(identity=identity)
    run_until(sim, lambda: back.connected, limit=2)


def test_one_who_is_kicked_before_following_is_told():
    sim, host, clients, _ = hosted(3)
    sim.freeze(clients[2], 6)
    sim.freeze(host)
    moved(sim, clients[:2], 2, limit=5)
    sim.game.kick(sim.game.players[-1], "too slow")
    run_until(sim, lambda: clients[2].error, limit=9)
    assert clients[2].error.reason == "kicked: too slow"


def test_a_player_who_had_dropped_or_who_wakes_late_keeps_their_seat():
    sim, host, clients, _ = hosted(3)
    ship = own(clients[2])
    sim.freeze(clients[2], 8)
    sim.freeze(host)
    moved(sim, clients[:2], 2, limit=5)
    moved(sim, clients, 2, limit=10)
    assert own(clients[2]) is ship and sim.game.comings == ["leave 1"]


def test_bots_bans_and_the_fields_that_the_game_was_made_with_go_along():
    class Botted(MigratingGame):
        def on_start(self):
            super().on_start()
            self.first = self.add_bot(lambda player: Controls(dy=-1))
            self.made_with, self.rocks = self.rocks, 0

    sim, host, clients, _ = hosted(2, game=Botted(rocks=3))
    cheat = sim.join(identity=(identity := tw.Identity()))
    sim.run(1)
    sim.game.ban(sim.game.players[-1], "cheating")
    sim.game.add_bot(sim.game.drift)
    with pytest.raises(tw.UsageError, match="a method of the game"):
        sim.game.add_bot(lambda player: None)
    sim.run(1)
    sim.freeze(host)
    moved(sim, clients, 3, limit=5)
    cheat, game = sim.join(identity=identity), sim.game
    before = [ship.y for ship in game.world.all(Ship)]
    sim.run(1)
    steps = [round(ship.y - y) for ship, y in zip(game.world.all(Ship), before, strict=True)]
    assert steps == [-5, 0, 0, 5] and game.players[0] is game.first
    assert (game.made_with, game.rocks, len(game.world.all(Rock))) == (3, 0, 3)
    assert cheat.error.cause is tw.Cause.BANNED and sim.stats.bots == 2


def test_only_the_two_backup_hosts_are_sent_what_is_hidden_and_a_server_has_none():
    def bytes_down(sim, links):
        before = [link.bytes_down for link in links]
        for n in range(4):
            sim.game.notes = sim.game.random.randbytes(20_000 + n)
            sim.run(1)
        return [link.bytes_down - at > 60_000 for link, at in zip(links, before, strict=True)]

    sim, _, _, links = hosted(3)
    assert bytes_down(sim, links) == [True, True, False]
    sim = Simulation(MigratingGame)
    client = sim.join(link := Link())
    assert bytes_down(sim, [link]) == [False] and client.host is None
    with pytest.raises(tw.UsageError, match="host_migration"):
        Simulation(Arena).join(host=True)


def test_more_players_than_can_vote_all_follow():
    sim, host, clients, _ = hosted(0)
    clients = [sim.join(fps=20) for _ in range(19)]
    sim.run(2)
    sim.freeze(host)
    moved(sim, clients, min(client.player.id for client in clients), limit=5)


def test_saucers_goes_on_with_its_wave_and_its_scores():
    sim, host, clients, _ = hosted(2, game=Saucers(bots=2))
    sim.run(12)
    scores = {card.name: card.score for card in sim.game.world.all(Saucers.entities[-1])}
    host.close()
    moved(sim, clients, 4, limit=2)
    sim.run(2)
    cards = clients[1].view.all(Saucers.entities[-1])
    assert len(cards) == 4 and all(card.score >= scores[card.name] for card in cards)
    assert clients[1].game.wave == 1 and sum(scores.values()) > 0
