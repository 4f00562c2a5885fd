"""Replay files, in every mode."""

import io
import json
import random

import pytest
from paths import HELPERS, STORED
from peer_support import Kite, Sky, lively
from support import frames, tickwire

import tickwire as tw
from tickwire.game.game import schema_of
from tickwire.replication.replay_file import ReplayWriter
from tickwire.testing import Link, Simulation

MODES = ["server", "rollback", "lockstep"]
KEPT = STORED / "replays"


def record(path, mode, seconds=25):
    """Returns, by tick, where the kites were."""
    places = {}

    class Watched(Sky):
        send_rate = 30

        def step(self, dt):
            super().step(dt)
            places[self.tick] = {
                kite.id: (kite.x, kite.y, kite.shots) for kite in self.world.all(Kite)
            }

    sim = Simulation(Watched, seed=1, mode=mode, record=path)
    players = [sim.join(Link.named("typical"), lively) for _ in range(3)]
    sim.run(seconds / 2)
    players[1].game.say("hello")
    players.pop().close()
    sim.run(seconds / 2)
    sim.close()
    return Watched, places


@pytest.fixture(scope="module", params=MODES)
def recorded(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("replays") / "new folder" / "match.twr"
    game, places = record(path, request.param)
    return path, game, dict(places), request.param


def shown(replay):
    return {
        kite.id: pytest.approx((kite.x, kite.y, kite.shots), abs=0.00501)
        for kite in replay.view.all(Kite)
    }


def test_it_plays_through_the_view_with_its_calls_and_effects(recorded):
    path, game, places, mode = recorded
    with tw.Replay(game, path) as replay:
        spawned = 0
        while not replay.finished:
            replay.advance(2 / 60)
            spawned += sum(isinstance(event, tw.Spawned) for event in replay.events)
            assert replay.finished or shown(replay) == places[round(replay.view.time)]
        assert (replay.mode, replay.duration) == (mode, pytest.approx(25, abs=0.6))
        assert (replay.game.heard, len(replay.game.players), bool(replay.ending)) == (
            ["hello"],
            2,
            True,
        )
        assert (
            len(set(replay.game.bangs)) == len(replay.game.bangs) == pytest.approx(spawned, abs=4)
        )


def test_it_can_be_sought_in_either_way_and_is_drawn_between_ticks(recorded):
    path, game, places, _ = recorded
    with tw.Replay(game, path) as replay:
        replay.verify()
        for ticks in random.Random(1).choices(range(120, 1400, 2), k=12):
            replay.seek(ticks / 60)
            assert shown(replay) == places[round(replay.view.time)]
        kite, tick = replay.view.all(Kite)[0], round(replay.view.time)
        replay.advance(0.5 / 60)
        start, end = places[tick][kite.id][0], places[tick + 1][kite.id][0]
        assert kite.x == pytest.approx((start + end) / 2, abs=0.012)
        assert (replay.game.heard, replay.time) == ([], pytest.approx((ticks + 0.5) / 60))
        replay.seek(1e9)
        assert replay.finished
        with pytest.raises(tw.UsageError):
            replay.game.say("too late")


def test_a_file_that_is_cut_short_anywhere_plays_up_to_the_cut(recorded, tmp_path):
    path, game, places, _ = recorded
    data, cut, lengths = path.read_bytes(), tmp_path / "cut.twr", []
    for size in range(len(data) // 4, len(data), len(data) // 9):
        cut.write_bytes(data[:size] + bytes(4096 * (size % 2)))
        with tw.Replay(game, cut) as replay:
            replay.seek(replay.duration)
            assert (replay.ending, shown(replay)) == (None, places[round(replay.view.time)])
            lengths.append(replay.duration)
    assert lengths == sorted(set(lengths))
    cut.write_bytes(data[:40])
    with pytest.raises(tw.ReplayError, match="ends before its match begins"):
        tw.Replay(game, cut)


def test_any_damaged_byte_is_found(recorded, tmp_path):
    path, game, *_ = recorded
    data, damaged, rng = path.read_bytes(), tmp_path / "damaged.twr", random.Random(1)
    for at in [*range(60), *rng.choices(range(len(data)), k=100)]:
        damaged.write_bytes(data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :])
        with pytest.raises(
            tw.ReplayError, match=r"is damaged|not a Tickwire replay|a newer Tickwire"
        ):
            tw.Replay(game, damaged)


def test_another_games_file_and_changed_rules_are_named(recorded):
    path, game, _, mode = recorded
    other = type("Other", (game,), {"__annotations__": {"rain": int}})
    with pytest.raises(tw.ReplayError, match=r"is of Watched, not .* only this game has game.rain"):
        tw.Replay(other, path)
    gusty = type(
        "Gusty", (game,), {"step": lambda self, dt: Sky.step(self, dt * (1 + (self.tick == 500)))}
    )
    if mode != "server":
        with pytest.raises(
            tw.ReplayError, match=r"from tick 500; .* at tick 600, in Gusty, field wind"
        ):
            tw.Replay(gusty, path).verify()
        with pytest.raises(tw.ReplayError, match="from tick 500"):
            tw.Replay(gusty, path).advance(9)


@pytest.mark.parametrize("mode", MODES)
def test_it_is_written_as_the_match_goes_and_never_over_another(mode, tmp_path):
    path = tmp_path / "match.twr"
    sim = Simulation(Sky, mode=mode, record=path)
    sim.join(play=lively)
    for _ in frames(sim, 5):
        pass
    before = path.read_bytes()
    with pytest.raises(FileExistsError):
        Simulation(Sky, record=path)
    with tw.Replay(Sky, path) as replay:
        assert (replay.duration > 3.9, replay.ending, path.read_bytes()) == (True, None, before)


def test_a_servers_replay_keeps_no_secrets(tmp_path):
    sim = Simulation(Sky, record=tmp_path / "match.twr")
    client = sim.join(play=lively)
    sim.run(2)
    sim.game.hear.to(sim.game.players)("for you")
    sim.game.world.all(Kite)[0].psst("for its owner")
    sim.run(1)
    sim.close()
    replay = tw.Replay(Sky, tmp_path / "match.twr")
    replay.advance(2.9)
    (kite,) = replay.view.all(Kite)
    assert (len(client.game.heard), replay.game.heard, kite.luck, kite.shots > 0) == (
        2,
        [],
        0,
        True,
    )


@pytest.mark.parametrize("mode", MODES)
def test_files_of_version_1_still_open_whole(mode):
    """Never record these anew: a new format needs a new version, and these must still play."""
    with tw.Replay(type("Kept", (Sky,), {"send_rate": 30}), KEPT / f"{mode}-1.twr") as replay:
        replay.verify()
        replay.advance(replay.duration)
        assert (replay.game.heard, len(replay.game.bangs) > 10) == (["hello"], True)


def test_the_command_reports_the_format_of_the_file():
    assert json.loads(tickwire("replay", KEPT / "server-1.twr", "--json").stdout)["version"] == 1
    assert "format 1" in tickwire("replay", KEPT / "server-1.twr").stdout


def test_the_command_inspects_and_verifies(tmp_path):
    path, folder = tmp_path / "match.twr", HELPERS
    sim = Simulation(Sky, mode="lockstep", record=path)
    sim.join(play=lively)
    sim.run(3)
    sim.close()
    alone = json.loads(tickwire("replay", path, "--json").stdout)
    assert (alone["game"], alone["mode"], alone["seconds"], alone["played"]) == (
        "Sky",
        "lockstep",
        3,
        False,
    )
    assert "every tick played" in tickwire("replay", path, "peer_support:Sky", cwd=folder).stdout
    for arguments, words in [
        ([path, "arena:Arena"], "is of Sky"),
        ([__file__], "not a Tickwire replay"),
    ]:
        result = tickwire("replay", *arguments, cwd=folder)
        assert (result.returncode, words in result.stderr, "Traceback" in result.stderr) == (
            1,
            True,
            False,
        )


@pytest.mark.parametrize("failing", [("write",), ("close",), ("write", "close")])
def test_a_file_that_fails_is_closed_and_logged_once(failing, caplog):
    class Full(io.BytesIO):
        def write(self, data):
            if "write" in failing:
                raise OSError("no space left")
            return super().write(data)

        def close(self):
            was_open = not self.closed
            super().close()
            if was_open and "close" in failing:
                raise OSError("no space left")

    file = Full()
    ReplayWriter(file, schema_of(Sky), "server").end("over")
    assert file.closed
    assert caplog.text.count("the replay cannot be written") == 1
