"""What `tickwire web` publishes, and what it never does."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import chromium
import pytest
from arena import Arena
from paths import ROOT, TESTS
from support import tickwire
from two_zones import Plain
from typer.testing import CliRunner

import tickwire as tw
from tickwire.browser.missed_events import MAX_CALLS, MissedEvents
from tickwire.tools.cli import app
from tickwire.web import Bundle, pyodide, site

GAME = "import tickwire as tw\nclass Game(tw.Game):\n    pass\n"
SECRET = "# the server's secret\n"
PEM = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEI\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes these files, and gives a function that exports with some arguments."""
    (root := tmp_path / "project").mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delenv("TICKWIRE_PYODIDE", raising=False)

    def export(*arguments):
        result = CliRunner().invoke(app, ["web", *arguments, "--export", str(tmp_path / "site")])
        assert isinstance(result.exception, SystemExit | None), result.exception
        if result.exit_code:
            return result.output, None
        found = (path for path in (tmp_path / "site").rglob("*") if path.is_file())
        files = {
            path.relative_to(tmp_path / "site").as_posix(): path.read_bytes() for path in found
        }
        archive = zipfile.ZipFile(io.BytesIO(files["tickwire/bundle.zip"]))
        files |= {f"bundle/{name}": archive.read(name) for name in archive.namelist()}
        assert not any(SECRET.encode() in data or PEM.encode() in data for data in files.values())
        return result.output, {
            n for n in files if not n.startswith(("tickwire/", "bundle/tickwire/"))
        }

    def write(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
        return export

    yield write
    for name, module in list(sys.modules.items()):
        if str(root) in str([vars(module).get("__file__"), vars(module).get("__path__")]):
            del sys.modules[name]


def test_only_what_the_game_imports_as_it_loads(project):
    game = """\ufeffimport sys, typing, numpy
import ships
from maps.first import WALLS
try:
    import tuning
except ImportError:
    pass
if typing.TYPE_CHECKING:
    import hints
if not sys.platform.startswith("emscripten") and ships:
    import native
if "__main__" == __name__ or sys.platform in ("win32", "linux"):
    import window
def later():
    import penalties, pygame
""".replace("\n", "\r\n")
    left = (
        "tuning",
        "hints",
        "native",
        "window",
        "penalties",
        "admin",
        "maps/second",
        "arms/unused",
    )
    export = project(
        {f"{name}.py": SECRET for name in left}
        | {
            "game.py": game + GAME,
            "ships.py": "from arms import guns",
            "maps/first.py": "WALLS = 1",
        }
        | {"arms/__init__.py": "", "arms/guns.py": "from . import ammo", "arms/ammo.py": ""}
        | {".env": SECRET, "server.key": SECRET, "notes.txt": SECRET}
    )
    said, files = export("game:Game")
    modules = (
        "game",
        "ships",
        "maps/__init__",
        "maps/first",
        "arms/__init__",
        "arms/guns",
        "arms/ammo",
    )
    assert files == {"index.html", *(f"bundle/{name}.py" for name in modules)}
    assert "Left out, unless you --include them: penalties, tuning\n" in said
    assert "game.py, maps/__init__.py" in said


def test_a_package_brings_nothing_from_beside_it_unless_that_is_named(project):
    export = project(
        {"pack/__init__.py": "", "pack/game.py": "import common\n" + GAME, "common.py": ""}
    )
    assert "pack.game imports common" in export("pack.game:Game")[0]
    assert "bundle/common.py" in export("pack.game:Game", "--include", ".\\common.py")[1]


def test_named_folders_lose_their_keys_dotfiles_and_code(project, tmp_path):
    private = {
        ".git/config": SECRET,
        ".env": SECRET,
        "a.KEY": SECRET,
        "b.txt": PEM,
        "c.py": SECRET,
        "c.py~": SECRET,
        "c.py.old": SECRET,
        "d.db-wal": SECRET,
        "e.json": json.dumps(PEM),
        "f": "SQLite format 3",
        "old/tickwire/game.js": SECRET,
    }
    files = {"index.html": "hi", "art/a b.png": "", **private}
    export = project(
        {"game.py": GAME, "secret.txt": SECRET, "level.json": "{}"}
        | {f"{folder}/{name}": text for folder in ("page", "data") for name, text in files.items()}
    )
    tw.Identity.load("page/identity.txt")
    if os.name != "nt":
        os.symlink("../secret.txt", "page/link.txt")  # noqa: PTH211
        os.symlink(".env", "page/inner.txt")  # noqa: PTH211
        os.symlink("..", "page/up")  # noqa: PTH211
    _, found = export(
        "game:Game", "--page", "page/", "--include", "data", "--include", "level.json"
    )
    assert found == {
        *("index.html", "art/a b.png", "bundle/game.py", "bundle/level.json"),
        *("bundle/data/index.html", "bundle/data/art/a b.png"),
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["window:Game"], "window imports typer, which a browser will not have"),
        (["testing:Game"], "testing imports tickwire.testing, which a browser will not have"),
        (["keyed:Game"], "holds a private key"),
        (["game:Game", "--page", "."], "folder of its own"),
        (["game:Game", "--include", "."], "folder of its own"),
        (["game:Game", "--include", ".env"], "looks private"),
        (["game:Game", "--include", "tls.txt"], "looks private"),
        (["game:Game", "--include", "../outside.txt"], "not inside the game's folder"),
        (["game:Game", "--include", "missing"], "no module missing"),
        (["game:Game", "--main", "broken"], "broken.py"),
        (["game:Game", "--page", "window.py"], "see --main"),
        (["game:Game", "--page", "empty"], "has no index.html"),
        (["game:Game", "--page", "missing.html"], "No such file"),
        (["game:Game", "--server", "game:Game"], "game would be in the bundle"),
        (["game:Game", "--server", "other:Game"], "only the server has game.lives"),
        (["game:Game", "--connect", "example.org:7777"], "only by wss://"),
        (["game:Game", "--pyodide", "empty"], "npm install pyodide@"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(project, tmp_path, arguments, words):
    export = project(
        {"game.py": GAME, "window.py": "import typer\n" + GAME, "broken.py": "def", "empty/a": ""}
        | {"testing.py": "import tickwire.testing\n" + GAME, "keyed.py": f'"""{PEM}"""\n' + GAME}
        | {"other.py": GAME + "    lives: int", ".env": "", "tls.txt": PEM, "../outside.txt": ""}
    )
    said, files = export(*arguments)
    assert words in said
    assert files is None
    assert not (tmp_path / "site").exists()


def test_an_export_writes_over_only_an_earlier_one(project, tmp_path):
    export = project({"game.py": GAME, "../site/index.html": "my blog"})
    assert "is in the way" in export("game:Game")[0]
    (tmp_path / "site" / "index.html").rename(tmp_path / "site" / "blog.html")
    export("game:Game")
    assert export("game:Game", "--connect", "wss://a.example")[1] >= {"blog.html", "index.html"}
    assert "wss://a.example:443/" in (tmp_path / "site/tickwire/game.js").read_text()


@pytest.fixture
def downloaded_pymunk(tmp_path, monkeypatch):
    """The name of a wheel that pip is taken to have fetched already."""
    name = "pymunk-7.4.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl"
    (tmp_path / name).write_bytes(b"a wheel")
    monkeypatch.setattr(pyodide, "settings_file", lambda _: tmp_path)
    return name


@pytest.fixture
def football(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return __import__("football").Football


def test_only_a_game_that_imports_pymunk_has_it_in_its_site(downloaded_pymunk, football):
    plain, played = (site(Bundle(game)) for game in (Arena, football))
    assert played[f"tickwire/{downloaded_pymunk}"] == b"a wheel"
    assert b"cffi" in played["tickwire/game.js"] and b"cffi" not in plain["tickwire/game.js"]
    assert (
        "tickwire/physics/solver.py" in Bundle(football).files.keys() - Bundle(Arena).files.keys()
    )


def test_if_pymunk_cannot_be_fetched_the_error_says_how_to(tmp_path, monkeypatch, football):
    failed = subprocess.CompletedProcess([], 1, "", "No module named pip")
    monkeypatch.setattr(pyodide, "settings_file", lambda _: tmp_path)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failed)
    with pytest.raises(ValueError, match=r"No module named pip\sFetch it with: pip download"):
        site(Bundle(football))


@pytest.mark.browser
@chromium.needed
def test_the_cdn_is_the_one_that_pyodide_itself_names(downloaded_pymunk):
    runtime, source = (
        pyodide.Runtime.from_cdn(["pymunk"]),
        (chromium.PYODIDE / "pyodide.mjs").read_text(),
    )
    lock = json.loads((chromium.PYODIDE / "pyodide-lock.json").read_text())
    assert runtime.url == re.sub(
        r"\$\{\w+\}", pyodide.VERSION, re.search(r"https://cdn[^`]+", source)[0]
    )
    numpy, cffi = (runtime.url + lock["packages"][name]["file_name"] for name in ("numpy", "cffi"))
    assert runtime.wheels == [numpy, downloaded_pymunk, cffi]


needs_typescript = pytest.mark.skipif(
    not (chromium.TOOLS / "typescript").exists(), reason="needs 'make browser-tools'"
)


@pytest.mark.browser
@needs_typescript
def test_typescript_knows_the_games_types(tmp_path):
    tickwire("web", "fuzz.kitchen:Kitchen", "--export", tmp_path, cwd=TESTS)
    (tmp_path / "page.mts").write_text("""
        import { connect } from "./tickwire/tickwire.js";
        const client = await connect({ password: "open" });
        const [pot] = client.view.all("Pot");
        client.update({ dx: pot.x, gear: ["HAT"], pot: pot.friend });
        const counts: readonly number[] | undefined = pot.counts.get("a");
        const answer: number = await client.game.ask(pot, "Al");
        const kinds: ("Pea" | "Dart")[] = client.view.all("Pea").map((pea) => pea.$type);
        for (const event of client.events) {
          if (event.type === "called") event.args.pitch.toFixed();
          if (event.type === "raised") event.effect.source.notes.length;
        }
        // @ts-expect-error
        client.view.all("Pan");
        // @ts-expect-error
        client.update({ gear: ["CAPE"] });
        // @ts-expect-error
        pot.x = 1;
    """)
    compile_page(tmp_path)


@pytest.mark.browser
@needs_typescript
def test_typescript_knows_structures_unions_and_grids(tmp_path):
    tickwire("web", "quarry_game:Quarry", "--export", tmp_path, cwd=TESTS / "helpers")
    (tmp_path / "page.mts").write_text("""
        import { connect } from "./tickwire/tickwire.js";
        const client = await connect({ hello: { name: "Al" } });
        const { game } = client, [me] = client.view.all("Digger");
        client.update({ move: [1, me.pos.y], dig: game.tiles.cellAt(me.pos.x, 0), stance: "duck" });
        const tile: "AIR" | "DIRT" | "GOLD" | undefined = game.tiles.get(1, 2);
        const numbers: (number | undefined)[] = [
          game.heat.get(1, 2, 3), me.notes.page, me.bag[0]?.count, game.chests.get([1, 2])?.count,
        ];
        if (typeof me.order === "object" && me.order?.$type === "Fly") me.order.to.x.toFixed();
        const bytes = Uint8Array.of();
        const [items, , , set] = await game.echo(
          [[{ kind: "axe" }], { $type: "Walk", to: me.pos }, new Map(), [1], ["GOLD"], bytes],
        );
        set.has(items[0].count);
        for (const event of client.events) {
          if (event.type === "changed") event.cells.map(([x, y]) => game.tiles.get(x, y));
          if (event.type === "called") event.args.by.$type satisfies "Walk" | "Fly";
        }
        // @ts-expect-error
        client.update({ stance: "lie" });
        // @ts-expect-error
        game.heat.get(1, 2);
        // @ts-expect-error
        me.pos.x = 1;
        // @ts-expect-error
        me.bag[0].count;
        // @ts-expect-error
        await connect({ hello: { colour: [1, 2, 3] } });
    """)
    compile_page(tmp_path)


def compile_page(folder):
    compiler = [shutil.which("node"), chromium.TOOLS / "typescript/bin/tsc", "--noEmit", "--strict"]
    options = ["--target", "es2022", "--module", "preserve", "page.mts"]
    result = subprocess.run(compiler + options, cwd=folder, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.browser
@needs_typescript
def test_typescript_knows_the_players_and_the_hello(tmp_path):
    tickwire("web", "club_game:Club", "--export", tmp_path, cwd=TESTS / "helpers")
    (tmp_path / "page.mts").write_text("""
        import { connect, type Player } from "./tickwire/tickwire.js";
        const client = await connect({ hello: "Red" });
        const rival: Player | null = client.game.players[0].rival;
        const name: string | undefined = client.view.all("Hero")[0].owner?.name;
        // @ts-expect-error
        await connect({ hello: 3 });
        // @ts-expect-error
        client.player?.strikes;
    """)
    compile_page(tmp_path)


def test_the_events_of_a_hidden_tab_come_to_their_net_change():
    old, brief, new, kept = (object() for _ in range(4))
    seen, unseen, late = (tw.Effect(name, None, {}) for name in "abc")
    missed, calls = (
        MissedEvents(),
        [tw.Called("hear", None, {"n": n}) for n in range(MAX_CALLS + 5)],
    )
    missed.add([tw.Changed(old, "hp", 3, 2), tw.Despawned(old), tw.Spawned(brief), tw.Spawned(new)])
    missed.add([tw.Changed(kept, "hp", 3, 2), tw.Changed(kept, "on", 0, 1), tw.Raised(unseen)])
    missed.add([tw.Changed(kept, "hp", 2, 1), tw.Changed(kept, "on", 1, 0), tw.Despawned(brief)])
    missed.add([tw.Confirmed(unseen), tw.Cancelled(seen), tw.Raised(late), *calls])
    assert missed.before([tw.Confirmed(late), tw.Despawned(new)]) == [
        *(tw.Despawned(old), tw.Cancelled(seen), tw.Spawned(new), tw.Changed(kept, "hp", 3, 1)),
        *calls[5:],
        tw.Despawned(new),
    ]
    assert missed.before([]) == []


def test_only_a_game_with_zones_brings_the_code_for_them():
    assert "tickwire.client.zone_router" in Bundle(Plain).modules - Bundle(Arena).modules
