import json
import os

import pytest
from arena import Arena
from paths import HELPERS
from support import tickwire

import tickwire as tw
from tickwire.game.step_timer import STEPS


def figures(*arguments):
    run = tickwire(*arguments, "--json", cwd=HELPERS, env=os.environ | {"SDL_VIDEODRIVER": "dummy"})
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize(("link", "limits"), [("perfect", (8, 25, 30)), ("typical", (12, 40, 55))])
def test_objects_take_few_bytes_with_nothing_left_out(link, limits):
    report = figures("bench", "objects", "--link", link, "--seconds", 15, "--seed", 7)
    for motion, limit in zip(("move-y", "all-axes", "wander"), limits, strict=True):
        assert report[motion]["kilobytes_per_second"] < limit
        assert report[motion]["values_checked"] > 400_000
        assert report[motion]["values_wrong"] == report[motion]["thinned_snapshots"] == 0


def test_objects_cost_the_same_with_a_vector():
    report = figures("bench", "objects", "wander", "--vector", "--seconds", 2)["wander"]
    assert report["vector_ratio"] == pytest.approx(1, abs=0.05)
    assert report["vector"]["values_checked"] == report["values_checked"] > 50_000
    assert report["vector"]["values_wrong"] == 0


@pytest.mark.processes
@pytest.mark.parametrize("options", [[], ["--mixed"]])
def test_the_crowd_ends_with_every_view_right(options):
    report = figures("bench", "crowd", "--scale", 0.2, "--resting", 500, "--seconds", 1, *options)
    assert report["step_microseconds"].keys() == STEPS.keys()
    assert min(report["cpu_ms_p99"], *report["step_microseconds"].values()) > 0
    assert (report["clients"], report["entities"], report["entities_wrong"]) == (20, 700, 0)
    assert report["visible"] > 30
    assert report["payload_bytes_per_client_tick"] > 10
    assert isinstance(report["server_kilobytes_per_client"], float)


def test_the_client_and_attribute_benchmarks_run():
    report = figures("bench", "client", "--seconds", 1)
    assert report["frames"] == report["football"]["frames"] == 60
    assert all(each["slots_ns"] > 0 for each in figures("bench", "attributes")["statements"])


def test_bots_start_a_server_where_there_is_none():
    report = figures("bots", "arena:Arena", "--count", 12, "--port", 0, "--seconds", 1)
    assert (report["connected"], report["failures"]) == (12, {})
    assert report["server_cpu_ms_per_tick"] > 0
    assert report["kilobytes_down_per_second"] > 0


@pytest.mark.parametrize("option", ["--join", "--port"])
def test_bots_play_on_a_running_server_and_leave(option):
    with tw.Server(Arena, 0).start() as server:
        where = server.local_invite if option == "--join" else server.port
        report = figures("bots", "arena:Arena", "--count", 3, option, where, "--seconds", 0.5)
        assert (report["connected"], report["server_cpu_ms_per_tick"]) == (3, None)
    assert sorted(server.game.comings) == [
        f"{what} {n}" for what in ("join", "leave") for n in "123"
    ]


def test_bots_say_why_they_could_not_join():
    with tw.Server(type("Small", (Arena,), {"max_players": 2}), 0).start() as server:
        run = tickwire(
            "bots",
            "arena:Arena",
            "--count",
            5,
            "--port",
            server.port,
            "--seconds",
            0.2,
            cwd=HELPERS,
        )
    assert run.returncode == 1
    assert "3 of 5 bots are not connected: the server is full" in run.stderr


def test_the_sandbox_hides_a_bad_link_and_a_large_world_is_no_dearer_to_join():
    report = figures("bench", "sandbox", "--actions", 4)
    assert report["frames_to_show"] <= 2 and report["digging_corrections"] == 0
    assert report["frames_item_twice"] == report["frames_item_missing"] == 0
    assert 2000 < report["join_bytes"]["2048"] < 2 * report["join_bytes"]["256"]


@pytest.mark.processes
def test_a_changed_tile_takes_few_bytes():
    report = figures("bench", "tiles", 256, "--seconds", 3)
    assert all(
        0.1 < rate < 2 for kind in ("list 256", "grid 256") for rate in report[kind].values()
    )


@pytest.mark.processes
def test_growth_times_each_row_at_two_sizes():
    report = figures(
        "bench", "growth", "client-a", "tile-g", "players", "--scale", 0.02, "--seconds", 0
    )
    rows = [report[name] for name in ("client-at-rest", "tile-grid-rollback", "players")]
    assert [row["sizes"] for row in rows] == [[200, 2000], [2, 5], [2, 3]]
    for row in rows:
        assert row["ratio"] == row["mean_ms"][1] / row["mean_ms"][0] and min(row["p99_ms"]) > 0
    assert "tile-grid" in report and "tile-list" not in report
    assert "no row named" in tickwire("bench", "growth", "tiles").stderr


@pytest.mark.processes
def test_pauses_times_the_ticks_of_a_real_server():
    report = figures("bench", "pauses", "--resting", 100, "--seconds", 1)
    assert report["ticks"] > 0 and report["tick_ms_most"] >= report["tick_ms_mean"] > 0


@pytest.mark.slow
def test_car_football_hides_a_bad_link_on_both_screens():
    report = figures("bench", "football", "--seconds", 8)
    assert report["ball_speed"] > 200 and len(report["screens"]) == 2
    for screen in report["screens"]:
        assert screen["frames_to_answer"] <= 2 and screen["corrections_without_cause"] == 0
        assert 0 < screen["corrections_per_second"] < 2 * report["key_changes_per_second"]
        assert 0.5 < screen["largest_jump"] <= 2.5
