"""`hello=`: what a client says as it joins."""

import json

import pytest
from arena import Arena
from club_game import Club, Hero
from paths import HELPERS
from support import play_until, run_until, tickwire

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.game.schema.hello import MAX_HELLO_BYTES
from tickwire.testing import Simulation
from tickwire.tools.lab.generated_input import unplayed


def game_with(hello_class):
    return type("Mine", (tw.Game,), {"hello_class": hello_class})


@pytest.mark.parametrize("transport", ["udp", "websocket"])
def test_the_longest_hello_arrives_with_a_password_and_a_ticket(transport):
    sim, name = Simulation(Club, password="secret"), "x" * (MAX_HELLO_BYTES - 2)
    ticket = tw.types.Ticket(tw.types.Account("a" * 32, "Red"), "b" * 32)
    client = sim.join(hello=name, password="secret", ticket=ticket, transport=transport)
    run_until(sim, lambda: client.connected, limit=2)
    assert sim.game.players[0].hello == client.player.name == name


def test_a_bad_hello_fails_where_it_is_given():
    sim = Simulation(Club)
    with pytest.raises(TypeError, match="the hello of Club must be a str, not int 3"):
        sim.join(hello=3)
    with pytest.raises(ValueError, match="takes 552 bytes; the limit is 512"):
        tw.connect(Club, "127.0.0.1:9", hello="x" * 550)
    with pytest.raises(ValueError, match=r"the hello and the ticket are .* too long together"):
        sim.join(hello="x" * 500, ticket=tw.types.Ticket(tw.types.Account("id", "x" * 450)))
    with pytest.raises(TypeError, match="Arena takes no hello"):
        tw.Peer(Arena, hello="Red", port=0)
    with pytest.raises(TypeError, match=r"Mine needs a hello: join it with hello=Cause\(...\)"):
        tw.host(game_with(tw.Cause), 0)
    with pytest.raises(tw.DeclarationError, match="cannot refer to an entity or a player"):
        game_with(list[Hero])


@pytest.mark.parametrize(
    ("mode", "players"), [("server", None), ("rollback", 1), ("lockstep", 2)], ids=str
)
@pytest.mark.parametrize(
    ("data", "why"), [(b"\x01\xff", "is not UTF-8"), (b"\x01ab", "left over"), (b"", "cut short")]
)
def test_a_client_that_does_not_check_its_hello_is_refused(mode, players, data, why, monkeypatch):
    sim = Simulation(Club, mode=mode, **({"players": players} if players else {}))
    first = sim.join(hello="Red")
    with monkeypatch.context() as patch:
        patch.setattr(schema_of(Club).hello, "encode", lambda hello: data)
        bad = sim.join()
    run_until(sim, lambda: bad.error, limit=5)
    assert "the hello is not valid" in bad.error.reason
    assert why in bad.error.reason
    second = sim.join(hello="Blue")
    run_until(sim, lambda: first.connected and second.connected, limit=5)
    assert [each.hello for each in sim.game.players] == ["Red", "Blue"]


@pytest.mark.parametrize("mode", ["server", "rollback"])
def test_on_join_may_refuse_one_and_a_player_who_returns_keeps_their_first(mode):
    sim, identity = Simulation(Club, mode=mode), tw.Identity(bytes(32))
    sim.join(hello="Red"), sim.join(hello="Green")
    sim.run(1)
    nameless, blue = sim.join(), sim.join(hello="Blue", identity=identity)
    run_until(sim, lambda: nameless.error and blue.connected)
    assert nameless.error.reason == "give a name"
    sim.freeze(blue)
    again = sim.join(hello="Admin", identity=identity)
    run_until(sim, lambda: again.connected)
    assert [each.hello for each in sim.game.players] == ["Red", "Green", "Blue"]


def test_a_spectator_needs_none_and_a_bot_gets_a_blank_one():
    sim = Simulation(game_with(tw.Cause), mode="rollback")
    bot = sim.game.add_bot()
    sim.join(hello=tw.Cause.FULL)
    spectator = sim.join(spectate=True)
    run_until(sim, lambda: spectator.connected)
    assert [each.hello for each in spectator.simulated.players] == [bot.hello, tw.Cause.FULL]
    assert bot.hello is next(iter(tw.Cause))


@pytest.mark.processes
def test_over_real_sockets():
    with (
        tw.host(Club, 0, hello="Red") as host,
        tw.connect(Club, host.invite, hello="Blue") as guest,
    ):
        play_until(lambda: {p.name for p in guest.game.players} == {"Red", "Blue"}, host, guest)
    with tw.Peer(Club, port=0, hello="Red") as one, tw.Peer(Club, one.invite, hello="Blue") as two:
        play_until(lambda: [p.name for p in two.game.players] == ["Red", "Blue"], one, two)


def test_the_lab_makes_up_hellos():
    assert unplayed(Club) == []


@pytest.mark.processes
def test_through_a_worker():
    with (
        tw.RoomServer(Club, 0, workers=1).start() as server,
        tw.connect(Club, server.local_invite, room="a", hello="Red") as client,
    ):
        play_until(lambda: client.connected, client)
        assert client.player.name == "Red"


@pytest.mark.processes
def test_the_commands_can_join():
    def run(*arguments):
        return tickwire(*arguments, cwd=HELPERS)

    with tw.Server(Club, 0).start() as server:
        bots = "bots", "club_game:Club", "--count", 2, "--port", server.port, "--seconds", 0.1
        assert json.loads(run(*bots, "--json").stdout)["connected"] == 2
        assert run(*bots, "--hello", "numbered").returncode == 0
        assert "has nothing named missing" in run(*bots, "--hello", "missing").stderr
        doctor = "doctor", server.local_invite, "--game", "club_game:Club"
        assert "the host let us in" in run(*doctor).stdout
        assert "give a name" in run(*doctor, "--hello", "NAMELESS").stdout
    assert {"Bot 0", "Bot 1"} <= {*server.game.left}
    checked = run("check", "club_game:Club", "--seconds", 1)
    assert (checked.returncode, "Note" in checked.stdout) == (0, False), checked.stdout
