"""Builds and installs the package as a user would, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest
from paths import ROOT
from support import play_until

import tickwire as tw

pytestmark = pytest.mark.install


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def source(tmp_path):
    built = shutil.ignore_patterns(".*", "build", "*.so", "*.pyd", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=built)


def install_and_play(what, folder, **environment):
    """Returns whether the installed copy is compiled."""
    venv.create(folder / "env", with_pip=True)
    scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(scripts / "pip", "install", what, env=os.environ | environment)
    figures = run(scripts / "tickwire", "demo", "--headless", "--seconds", "1", cwd=folder)
    assert "3 players" in figures
    lacking = subprocess.run([scripts / "tickwire", "backend"], capture_output=True, text=True)
    assert "needs the backend extra" in lacking.stderr
    game = "tickwire.demos.saucers.game:Saucers"
    run(scripts / "tickwire", "web", game, "--export", "site", cwd=folder)
    assert all((folder / "site" / name).exists() for name in ("art.js", "tickwire/loader.js"))
    return json.loads(run(scripts / "tickwire", "doctor", "--json", cwd=folder))["compiled"]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_wheel_built_from_the_source_distribution(source, tmp_path):
    hasty = tmp_path / "cc"  # optimising would take minutes
    hasty.write_text('#!/bin/sh\nexec cc "$@" -O0\n')
    hasty.chmod(0o755)
    run(sys.executable, "-m", "build", source, env=os.environ | {"CC": str(hasty)})
    (wheel,) = (source / "dist").glob("*.whl")
    assert install_and_play(wheel, tmp_path)
    assert any("migrations/versions/" in name for name in zipfile.ZipFile(wheel).namelist())
    scripts = tmp_path / "env" / "bin"
    run(scripts / "pip", "install", "pyinstaller", "pygame-ce", "pytest", "mypy")
    run(scripts / "tickwire", "new", "web", "--engine", "web", cwd=tmp_path)
    run(scripts / "tickwire", "new", "mine", cwd=tmp_path)
    assert "2 passed" in run(scripts / "pytest", cwd=tmp_path / "mine")
    run(scripts / "mypy", "--strict", ".", cwd=tmp_path / "mine")
    play_frozen(scripts, tmp_path / "mine")


def play_frozen(scripts, project):
    """With its sources and its environment gone, it hosts a match."""
    start = (project / "start.py").read_text()
    (project / "start.py").write_text(
        start.replace("tw.host(CoinRush,", "tw.host(CoinRush, 0,").replace(
            "host.invite", "host.invite, flush=True"
        )
    )
    run(scripts / "pyinstaller", "--onefile", "play.py", cwd=project)
    program = shutil.move(project / "dist" / "play", project.parent)
    exec((project / "game.py").read_text(), game := {"__name__": __name__})
    shutil.rmtree(project)
    shutil.rmtree(scripts.parent)
    unseen = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
    with subprocess.Popen([program], env=unseen, stdout=subprocess.PIPE, text=True) as process:
        try:
            invite = next(line for line in process.stdout if "To join" in line).split()[-1]
            with tw.connect(game["CoinRush"], invite) as client:
                play_until(lambda: client.stats.frames > 200, client)
                assert len(client.view.all(game["Runner"])) == 2 and process.poll() is None
        finally:
            process.terminate()


@pytest.mark.skipif(not shutil.which("git") or os.name == "nt", reason="needs git, and to hide cc")
def test_a_git_url_where_there_is_no_compiler(source, tmp_path):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        run("git", *command, cwd=source)
    assert not install_and_play(f"git+{source.as_uri()}", tmp_path, CC=str(tmp_path / "missing"))
