"""The build compiles only what has changed, and a stale build never runs."""

import json
import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES

import pytest
from paths import ROOT

from tickwire._build import is_compiled

SUFFIX = EXTENSION_SUFFIXES[0]
FILES = {
    "__init__.py": "from tickwire import _build\n",
    "hot/__init__.py": "",
    "hot/base.py": "def number():\n    return 1\n",
    "hot/base.pxd": "cpdef int number()\n",
    "hot/caller.py": "from tickwire.hot import base\ndef twice():\n    return 2 * base.number()\n",
    "hot/caller.pxd": "from tickwire.hot cimport base\ncpdef int twice()\n",
    "hot/alone.py": "",
    "hot/alone.pxd": "",
    "hot/plain.py": "",
}
COMPILED = {"alone", "base", "caller"}
RECORD = """
import json, runpy, types
build = types.SimpleNamespace(**runpy.run_path("src/tickwire/_build.py"))
build.record_file().write_text(json.dumps(build.hashes(build.sources() + build.binaries())))
"""
FIND = """
import importlib.util, pathlib
for name in "alone", "base", "caller", "plain":
    if spec := importlib.util.find_spec("tickwire.hot." + name):
        print(pathlib.Path(spec.origin).name)
"""


class Checkout:
    """A copy of the build's own files, around a package of a few lines."""

    def __init__(self, root):
        self.root, self.package = root, root / "src" / "tickwire"
        self.hot = self.package / "hot"
        self.hot.mkdir(parents=True)
        for name, text in FILES.items():
            (self.package / name).write_text(text)
        for name in ("setup.py", "src/tickwire/_build.py"):
            shutil.copy(ROOT / name, root / name)

    def python(self, *arguments, check=True, **environment):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TICKWIRE_")}
        env = inherited | {"PYTHONPATH": str(self.package.parent)} | environment
        command = [sys.executable, "-B", *arguments]
        result = subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True)
        assert not (check and result.returncode), result.stdout + result.stderr
        return result

    def find(self):
        """The modules that would be imported compiled, and the lines on stderr."""
        result = self.python("-c", FIND)
        names = {each.removesuffix(SUFFIX) for each in result.stdout.split() if SUFFIX in each}
        return names, result.stderr.splitlines()

    def build(self, **environment):
        """Returns the modules that it compiled."""
        lines = self.python("setup.py", "-q", "build_ext", "--inplace", **environment).stdout
        return {line.rpartition(".")[2] for line in lines.splitlines() if "compiling" in line}

    def twice(self):
        return int(self.python("-c", "from tickwire.hot.caller import *; print(twice())").stdout)


def rewrite(path, old, new):
    """Keeps the file's time, as restoring a backup does."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def append(path):
    with path.open("a") as file:
        file.write("\n")


@pytest.fixture
def built(tmp_path):
    """Its compiled modules are empty files, which can be found but not loaded."""
    checkout = Checkout(tmp_path)
    for name in COMPILED:
        (checkout.hot / (name + SUFFIX)).touch()
    checkout.python("-c", RECORD)
    return checkout


CHANGES = {
    "hot/base.py": lambda c: rewrite(c.hot / "base.py", "1", "2"),
    "hot/base.pxd": lambda c: append(c.hot / "base.pxd"),
    "hot/plain.pxd": lambda c: (c.hot / "plain.pxd").touch(),
    "hot/alone.pxd": lambda c: (c.hot / "alone.pxd").unlink(),
    f"hot/base{SUFFIX}": lambda c: append(c.hot / f"base{SUFFIX}"),
    f"hot/plain{SUFFIX}": lambda c: (c.hot / f"plain{SUFFIX}").touch(),
    f"hot/alone{SUFFIX}": lambda c: (c.hot / f"alone{SUFFIX}").unlink(),
    "setup.py": lambda c: append(c.root / "setup.py"),
    "no record": lambda c: next(c.package.glob("*.json")).unlink(),
}


@pytest.mark.parametrize("cause", CHANGES)
def test_any_change_sets_the_whole_build_aside_and_says_so(built, cause):
    CHANGES[cause](built)
    compiled, (warning,) = built.find()
    assert not compiled
    assert cause in warning and "make install" in warning


def test_a_deleted_module_is_gone_though_its_binary_is_left(built):
    for name in ("alone.py", "alone.pxd"):
        (built.hot / name).unlink()
    assert built.python("-c", FIND).stdout.split() == ["base.py", "caller.py", "plain.py"]


def test_what_does_not_concern_the_build_leaves_it_in_use(built):
    append(built.hot / "plain.py")
    (built.hot / "base.py").touch()
    (built.hot / "plain.cpython-27-x86_64-linux-gnu.so").touch()
    assert built.find() == (COMPILED, [])


def test_an_installed_package_needs_no_record(built):
    built.package.parent.rename(built.root / "site-packages")
    built.package = built.root / "site-packages" / "tickwire"
    next(built.package.glob("*.json")).unlink()
    assert built.find() == (COMPILED, [])


def test_a_checkout_that_was_never_compiled_says_nothing(tmp_path):
    assert Checkout(tmp_path).find() == (set(), [])


def test_a_child_process_runs_the_edit_too_without_a_second_warning(built):
    rewrite(built.hot / "base.py", "1", "4")
    (built.root / "parent.py").write_text(
        "import multiprocessing\n"
        "from tickwire.hot.caller import twice\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.apply(twice))\n"
    )
    result = built.python("parent.py")
    assert (result.stdout.split(), len(result.stderr.splitlines())) == (["8"], 1)


@pytest.fixture
def edited(tmp_path):
    """The real package with its real build, after an edit."""
    if not is_compiled():
        pytest.skip("needs an up-to-date compiled build")
    checkout = Checkout(tmp_path)
    shutil.rmtree(checkout.package)
    shutil.copytree(ROOT / "src" / "tickwire", checkout.package)
    append(checkout.package / "codec" / "entropy.py")
    return checkout


def test_the_doctor_names_the_edit(edited):
    report = json.loads(edited.python("-m", "tickwire", "doctor", "--json").stdout)
    assert report["compiled"] is False
    assert report["stale_build"] == "src/tickwire/codec/entropy.py changed after the build"


def test_pytest_shows_the_warning(edited):
    shutil.copy(ROOT / "tests" / "conftest.py", edited.root)
    (edited.root / "test_one.py").write_text("def test_one(): pass")
    options = ["-q", "-o", f"pythonpath='{ROOT / 'tests' / 'helpers'}'"]
    assert "entropy.py changed after the build" in edited.python("-m", "pytest", *options).stdout


@pytest.mark.install
def test_a_stale_build_is_not_frozen(edited):
    (edited.root / "game.py").write_text("import tickwire")
    result = edited.python("-m", "PyInstaller", "game.py", check=False)
    assert result.returncode and "Compile Tickwire again" in result.stderr


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_real_build_compiles_only_what_has_changed(tmp_path):
    checkout = Checkout(tmp_path)
    hot = checkout.hot
    assert checkout.build() == {"_cython", *COMPILED}
    assert (checkout.find(), checkout.twice()) == ((COMPILED, []), 2)
    assert checkout.build() == set()

    rewrite(hot / "base.py", "1", "3")
    assert checkout.twice() == 6
    assert checkout.build() == {"base"}
    assert (checkout.find(), checkout.twice()) == ((COMPILED, []), 6)

    rewrite(hot / "base.py", "3", "1")
    assert checkout.build() == set()
    assert (checkout.find(), checkout.twice()) == ((COMPILED, []), 2)

    rewrite(hot / "base.pxd", "int", "long")
    assert checkout.build() == {"base", "caller"}

    (hot / "alone.pxd").unlink()
    assert checkout.build() == set()
    assert checkout.find() == ({"base", "caller"}, [])
    assert not list(tmp_path.rglob("alone" + SUFFIX))  # nor in build/, from which wheels are made

    assert checkout.build(CFLAGS="-DOTHER") == {"_cython", "base", "caller"}

    checkout.build(CC=str(tmp_path / "missing"))
    assert (checkout.find(), checkout.twice()) == ((set(), []), 2)
