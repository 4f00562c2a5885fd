"""The examples, the tutorial and what `tickwire new` writes, played in real windows."""

import contextlib
import json
import re
import subprocess
import sys
import time

import chromium
import display
import pytest
from paths import ROOT, write_files_of
from PIL import Image
from support import play_until, running, tickwire

import tickwire as tw
from tickwire.client.netgraph.layout import GraphLayout
from tickwire.testing import Link, Simulation


def window(test):
    return pytest.mark.window(display.needed(test))


def has_a_net_graph(picture):
    """The green of its row for bytes down."""
    colours = picture.convert("RGB").getcolors(1 << 24)
    return any(abs(r - 130) + abs(g - 235) + abs(b - 150) < 40 for _, (r, g, b) in colours)


def own_dot(server, kind):
    """Where the dashboard has the newest player's entity."""
    details = server.overview("").result().details
    dots = [dot for type in details["types"] if type["name"] == kind for dot in type["dots"]]
    return tuple(dots[-1][:2]) if dots else None


@contextlib.contextmanager
def imported(script):
    try:
        sys.modules[script.stem] = module = type(sys)(script.stem)
        exec(script.read_text("utf-8"), vars(module))
        yield module
    finally:
        del sys.modules[script.stem]


def play_in_a_window(game, script, kind, key, picture, is_graphed=True):
    with tw.Server(game, 0).start() as server, display.Display() as screen:
        process = screen.python(script, f"localhost:{server.port}")
        play_until(lambda: process.poll() is not None or own_dot(server, kind), limit=90)
        play_until(lambda: not is_graphed or has_a_net_graph(screen.picture()), limit=60)
        x, y = own_dot(server, kind)

        def has_moved():
            screen.keys(f"mousemove 400 400 keyup {key} keydown {key} sleep 0.3")
            return process.poll() is not None or tw.math.dist(own_dot(server, kind), (x, y)) > 60

        play_until(has_moved, limit=20)
        screen.picture().save(picture)
        assert process.poll() is None and server.stats.violations == {}


@window
@pytest.mark.parametrize(
    ("name", "kind", "key"),
    [
        ("snack", "Blob", "w"),
        ("tanks", "Tank", "Up"),
        ("flight", "Plane", "space"),
        ("crates", "Pusher", "Right"),
        ("football", "Car", "Up"),
        ("sandbox", "Hero", "a"),
        ("platformer", "Hero", "Right"),
    ],
)
def test_an_example_is_played_with_the_keyboard(name, kind, key, tmp_path, monkeypatch):
    script = ROOT / "examples" / f"{name}.py"
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))  # The sandbox keeps a player's key.
    with display.Display() as screen:
        monkeypatch.setenv("DISPLAY", screen.name)
        with imported(script) as module:
            game = getattr(module, name.title())
            play_in_a_window(
                game, script, kind, key, tmp_path / "shot.png", name not in ("snack", "platformer")
            )


def test_the_smallest_game_is_forty_lines_and_the_readme_has_all_of_it():
    text = (ROOT / "examples" / "snack.py").read_text("utf-8")
    assert len(text.splitlines()) <= 40 and text in (ROOT / "README.md").read_text("utf-8")


def test_crates_are_pushed_by_a_player_who_is_never_corrected():
    with imported(ROOT / "examples" / "crates.py") as crates:
        sim = Simulation(crates.Crates)
        client = sim.join(Link.named("bad"))
        sim.run(2)
        before, corrections = (
            [c.pos.x for c in client.view.all(crates.Crate)],
            client.stats.corrections,
        )
        client.update(crates.Controls(dx=1))
        sim.run(5)
        moved = [
            c
            for c, x in zip(client.view.all(crates.Crate), before, strict=True)
            if c.pos.x > x + 50
        ]
        assert len(moved) >= 3 and client.stats.corrections == corrections


def test_a_goal_at_football_is_predicted_with_its_kick_off_and_counts_once():
    with imported(ROOT / "examples" / "football.py") as football:
        sim, raised = Simulation(football.Football), []
        client = sim.join(Link(rtt=0.15), lambda c: raised.extend(map(type, c.events)))
        sim.run(1)
        (car,), (ball,) = client.view.all(football.Car), client.view.all(football.Ball)
        start, corrections = car.pos, client.stats.corrections
        client.update(football.Controls(dy=-1))
        while not ball.restart_in:
            sim.run(1 / 60)
            assert sim.now < 6
        assert sim.game.score == [0, 0], "the server has yet to run that tick"
        client.update(football.Controls())
        sim.run(2.5)
        assert client.game.score == [1, 0] and (car.pos, ball.pos) == (start, (0, 0))
        assert client.stats.corrections == corrections and tw.Raised in raised


def test_the_football_benchmark_plays_by_the_examples_rules():
    from tickwire.tools.bench.football_game import CarFootball

    def ending(game):
        sim = Simulation(game)
        for seed in range(2):
            sim.game.add_bot(
                lambda _, n=seed: game.controls(dx=(sim.game.tick // 70 + n) % 2, dy=-1)
            )
        sim.run(5)
        return [(each.pos, each.vel, each.angle) for each in sim.game.world.all(tw.Entity)]

    with imported(ROOT / "examples" / "football.py") as football:
        assert ending(football.Football) == ending(CarFootball)


def stand_in_the_sandbox(sim, sandbox, name):
    client = sim.join(Link.named("bad"), hello=name, identity=tw.Identity(name.encode().ljust(32)))
    sim.run(2.5)
    (hero,) = client.player.owned(sandbox.Hero)
    return client, hero


def test_digging_and_building_in_the_sandbox_are_predicted_and_others_see_them():
    with imported(ROOT / "examples" / "sandbox.py") as sandbox:
        sim, tile = Simulation(sandbox.Sandbox), sandbox.Tile
        painted = []
        other = sim.join(
            play=lambda c: painted.extend(x for e in c.events for x in getattr(e, "cells", ()))
        )
        ann, hero = stand_in_the_sandbox(sim, sandbox, "Ann")
        assert [player.name for player in other.game.players] == ["Player 1", "Ann"]
        x, y = ann.game.tiles.cell_at(hero.pos)
        below, above, corrections = (x, y + 1), (x, y - 2), ann.stats.corrections
        painted.clear()
        ann.update(sandbox.Controls(dig=True, cell=below))
        sim.run(2 / 60)
        assert ann.game.tiles[below] is tile.AIR and sim.game.tiles[below] is tile.GRASS
        assert hero.bag[0] == sandbox.Item(tile.GRASS)
        ann.update(sandbox.Controls(build=True, cell=above))
        sim.run(1)
        assert painted[:2] == [below, above] and other.game.tiles[above] is tile.GRASS
        assert ann.game.tiles.cell_at(hero.pos) == below and not any(hero.bag)
        assert ann.stats.corrections == corrections
        assert ann.game.tiles[0, 255] is tile.AIR is not sim.game.tiles[0, 255], "it is too far"


def test_an_item_of_the_sandbox_is_in_one_place_on_every_frame_and_after_a_restart(tmp_path):
    with imported(ROOT / "examples" / "sandbox.py") as sandbox:
        wood = sandbox.Item(sandbox.Tile.WOOD, 50)
        with Simulation(sandbox.Sandbox, save=tmp_path / "world") as sim:
            ann, hero = stand_in_the_sandbox(sim, sandbox, "Ann")
            chests = sorted(ann.view.all(sandbox.Chest), key=lambda c: c.pos.distance_to(hero.pos))
            too_far = hero.take(chests[1], 0)
            for move in (hero.take, hero.put, hero.take):
                request = move(chests[0], 0)
                while request.status == "pending":
                    sim.run(1 / 60)
                    assert [*hero.bag, *chests[0].items].count(wood) == 1
                assert request.status == "confirmed"
            assert too_far.status == "refused"
            tiles, pos = sim.game.tiles.copy(), tuple(hero.pos)
        with Simulation(sandbox.Sandbox, seed=2, save=tmp_path / "world") as sim:
            ann, hero = stand_in_the_sandbox(sim, sandbox, "Ann")
            assert hero.bag[0] == wood and not any(ann.view.get(chests[0].id).items)
            assert sim.game.tiles == tiles and tuple(hero.pos) == pytest.approx(pos, abs=0.01)
            assert ann.stats.corrections == 0


@window
def test_a_plane_loops_the_loop_as_predicted_and_others_see_it_turn():
    with imported(ROOT / "examples" / "flight.py") as flight:
        sim = Simulation(flight.Flight)
        pilot, watcher = sim.join(Link.named("typical")), sim.join(Link.named("typical"))
        sim.run(2)
        pilot.update(flight.Controls(pitch=1, throttle=True))
        sim.run(tw.math.pi / 1.4 + 0.3)
        (seen,) = [p for p in watcher.view.all(flight.Plane) if p.owner.id == pilot.player.id]
        assert abs(seen.facing.x) > 0.99 and seen.pos.z == pytest.approx(25 + 2 * 40 / 1.4, abs=1)
        assert pilot.stats.corrections == 0


@window
@pytest.mark.parametrize(
    ("page", "name", "kind", "key"),
    [("tutorial", "Snack", "Blob", "w"), ("sprites", "Maze", "Hero", "Right")],
)
def test_each_step_of_a_tutorial_runs(page, name, kind, key, tmp_path, monkeypatch):
    write_files_of(f"docs/{page}.md", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with display.Display() as screen:
        alone = screen.python(tmp_path / "solo.py")
        play_until(lambda: screen.shows((255, 215, 0)) or alone.poll() is not None)
        assert alone.poll() is None
    with imported(tmp_path / "game.py") as game:
        script, picture = tmp_path / "play.py", tmp_path / "shot.png"
        play_in_a_window(getattr(game, name), script, kind, key, picture, page == "tutorial")


@pytest.mark.processes
@pytest.mark.parametrize("page", ["tutorial", "sprites"])
def test_a_tutorials_own_test_passes(page, tmp_path):
    write_files_of(f"docs/{page}.md", tmp_path)
    assert "1 passed" in pytest_in(tmp_path)


def pytest_in(folder):
    return subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=folder, capture_output=True, text=True
    ).stdout


def new_project(folder, engine):
    assert "tickwire dev" in tickwire("new", folder / "my game", "--engine", engine).stdout
    return folder / "my game"


def test_a_new_project_passes_its_tests_and_nothing_is_written_over(tmp_path):
    project = new_project(tmp_path, "pygame")
    assert "2 passed" in pytest_in(project)
    (project / "game.py").write_text("mine")
    (project / "play.py").unlink()
    again = tickwire("new", project)
    assert again.returncode == 1 and "already has game.py" in again.stderr
    assert (project / "game.py").read_text() == "mine" and not (project / "play.py").exists()
    assert "Not a directory" in tickwire("new", project / "game.py" / "x").stderr


@window
@pytest.mark.parametrize("engine", ["pygame", "arcade", "Panda3D"])
def test_a_new_project_is_played_with_the_keyboard(engine, tmp_path):
    project = new_project(tmp_path, engine)
    with imported(project / "game.py") as game:
        play_in_a_window(game.CoinRush, project / "play.py", "Runner", "Up", tmp_path / "shot.png")


@contextlib.contextmanager
def dev(folder, *options, **environment):
    """Gives a function that waits for a line."""
    with running("dev", *options, until="Ctrl-C", cwd=folder, **environment) as (process, _):

        def expect(pattern):
            while not (found := re.search(pattern, line := process.stdout.readline())):
                assert line, f"it ended before {pattern}"
            return found

        try:
            yield process, expect
        finally:
            process.terminate()
            process.communicate(timeout=60)


CLIENT = """
import sys, time, game, tickwire as tw
client = tw.connect(game.CoinRush, sys.argv[1])
while not game.SPEED == 1:
    client.update()
    time.sleep(0.005)
    if client.stats.frames == 200:
        print("speed", game.SPEED, "rtt", client.stats.rtt)
"""


@pytest.mark.processes
def test_dev_restarts_its_server_and_clients_and_outlasts_a_mistake(tmp_path):
    project = new_project(tmp_path, "pygame")
    rules, text = project / "game.py", (project / "game.py").read_text()
    (project / "play.py").write_text(CLIENT)
    with dev(project, "--link", "bad") as (process, expect):
        dashboard = expect(r"Dashboard: (\S+)")[1]
        assert all(float(expect(r"player \d \| speed 240 rtt (.*)")[1]) > 0.11 for _ in range(2))
        rules.write_text(text + "oops(")
        expect("SyntaxError")
        expect("starts again when a file changes")
        rules.write_text(text.replace("240", "99"))
        assert expect(r"Dashboard: (\S+)")[1] == dashboard and expect("speed 99")
        rules.write_text(text.replace("240", "1"))
        assert process.wait(60) == 0, "it ends when its players have all quit"


def test_dev_says_what_it_lacks(tmp_path):
    assert "no game.py here" in tickwire("dev", cwd=tmp_path).stderr
    (tmp_path / "game.py").write_text("")
    assert "no play.py" in tickwire("dev", cwd=tmp_path).stderr
    assert "no link is named" in tickwire("dev", "--link", "god", cwd=tmp_path).stderr


@pytest.mark.browser
@chromium.needed
def test_a_new_web_project_under_dev_is_played_and_reloaded(new_page, tmp_path):
    project, page = new_project(tmp_path, "web"), new_page(viewport={"width": 800, "height": 600})
    assert "2 passed" in pytest_in(project)
    drawing = project / "page" / "play.js"
    drawing.write_text(drawing.read_text() + "window.client = client;")
    given = {"TICKWIRE_PYODIDE": str(chromium.PYODIDE), "BROWSER": "echo opening %s"}
    with dev(project, "--clients", 1, **given) as (_, expect):
        page.goto(expect(r"opening (\S+)")[1])
        page.wait_for_function("window.client?.stats.frames > 10")
        page.keyboard.down("ArrowDown")
        page.wait_for_function("client.view.all('Runner')[0].y > 500 && client.stats.rtt > 0.08")
        time.sleep(2)
        page.screenshot(path=tmp_path / "shot.png")
        assert has_a_net_graph(Image.open(tmp_path / "shot.png"))
        drawing.write_text(drawing.read_text() + "window.isNew = true;")
        page.wait_for_function("window.isNew && client.connected")
    page.errors[:] = [error for error in page.errors if "has shut down" not in error]


def test_the_net_graph_has_the_links_figures():
    with imported(ROOT / "examples" / "snack.py") as snack:
        sim, link, chart = Simulation(snack.Snack), Link(rtt=0.2, loss=0.1), GraphLayout()
        client = sim.join(link)
        for _ in range(60):
            sim.run(0.2)
            chart.add(client.stats, sim.now)
        before = link.bytes_down
        sim.run(1)
        labels = [label.text for label in chart.picture().labels]
        shown = {
            n: float(re.match(r"[\d.]+", v)[0])
            for n, v in zip(labels[::2], labels[1::2], strict=True)
        }
        assert 200 <= shown["RTT"] < 230 and 5 < shown["Loss"] < 15 and shown["Corrections"] == 0
        assert shown["Down"] == pytest.approx(0.9 * (link.bytes_down - before) / 1000, rel=0.2)
        assert 10 < shown["Delay"] < 150
    with pytest.raises(TypeError, match=r"pygame surface.*not on a str"):
        tw.draw_net_graph(client, "screen")


@pytest.mark.slow
def test_things_that_touch_in_the_platformer_hide_a_bad_link():
    command = [sys.executable, ROOT / "benchmarks" / "contact.py", "--seconds", "7", "--json"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    results = json.loads(output.splitlines()[-1])
    for name in [each for each in results if each.startswith(("riding", "carrying"))]:
        assert results[name]["px from its place"] <= 1, name
        assert results[name]["% of ticks corrected"] <= 0.5, name
    assert results["pushing a player"]["px inside"] <= 2
    assert results["pushing a player"]["corrections/s"] <= 1
    assert results["taking coins"]["frames drawn once touched"] <= 2
    assert results["a door"]["frames of the wrong level"] == 0
