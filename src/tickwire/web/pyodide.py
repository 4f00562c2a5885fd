"""Where a page gets Python, NumPy and, for a game with physics, pymunk."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from tickwire.net.atomic import write_files
from tickwire.net.settings import settings_file

VERSION = "314.0.8"
_CDN = f"https://cdn.jsdelivr.net/pyodide/v{VERSION}/full/"
_PLATFORM = "pyemscripten_2026_0_wasm32"
_CDN_WHEELS = {
    "numpy": (f"numpy-2.4.6-cp314-cp314-{_PLATFORM}.whl", 3_000_000),
    "cffi": (f"cffi-2.0.0-cp314-cp314-{_PLATFORM}.whl", 160_000),
}
"""Each wheel's name, as that version's pyodide-lock.json has it, and its rough size."""
_PIP_OPTIONS = f"--no-deps --only-binary :all: --platform {_PLATFORM} --python-version 3.14"
_PYMUNK = "pymunk<8"
_SIZES = {
    "pyodide.mjs": 18_000,
    "pyodide.asm.mjs": 1_250_000,
    "pyodide.asm.wasm": 9_600_000,
    "python_stdlib.zip": 2_550_000,
    "pyodide-lock.json": 120_000,
}
"""The rough size of each file, for the loading bar."""


@dataclass
class Runtime:
    """Where a page loads Pyodide and packages from: a CDN, or the site itself.

    Every address is absolute, or is relative to the folder of the page's scripts.
    """

    url: str
    wheels: list[str] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)
    """By address, all that is to be downloaded."""
    files: dict[str, bytes] = field(default_factory=dict)
    """What must be served with those scripts."""

    @classmethod
    def from_cdn(cls, packages: Collection[str] = ()) -> "Runtime":
        """The CDN does not have pymunk, so the site serves that."""
        runtime = cls(_CDN, sizes={_CDN + name: size for name, size in _SIZES.items()})
        for package in _needed(packages):
            if package in _CDN_WHEELS:
                name, size = _CDN_WHEELS[package]
                runtime.sizes[_CDN + name] = size
                runtime.wheels.append(_CDN + name)
            else:
                runtime.wheels.append(runtime._serve("", _downloaded_pymunk()))
        return runtime

    @classmethod
    def from_folder(
        cls, folder: str | os.PathLike[str], packages: Collection[str] = ()
    ) -> "Runtime":
        """Pyodide's files and the wheels that are needed, and nothing else that is there."""
        folder = Path(folder).expanduser()
        if missing := [name for name in _SIZES if not (folder / name).is_file()]:
            raise ValueError(
                f"{folder} has no {missing[0]}. Give the folder of Pyodide {VERSION}, such as "
                f"node_modules/pyodide after: npm install pyodide@{VERSION}"
            )
        if f'"{VERSION}"'.encode() not in (folder / "pyodide.mjs").read_bytes():
            raise ValueError(f"the Pyodide in {folder} is not version {VERSION}")
        runtime = cls(f"pyodide-{VERSION}/")
        for name in _SIZES:
            runtime._serve(runtime.url, folder / name)
        for package in _needed(packages):
            if (wheel := _wheel_in(folder, package)) is None:
                cure = f"Run: pip download {_PIP_OPTIONS} --dest {folder} {package}"
                if package == "cffi":
                    cure = f"Save this file there: {_CDN}{_CDN_WHEELS[package][0]}"
                raise ValueError(f"{folder} has no {package.replace('numpy', 'NumPy')}. {cure}")
            runtime.wheels.append(runtime._serve(runtime.url, wheel))
        return runtime

    def _serve(self, under: str, path: Path) -> str:
        self.files[url := under + path.name] = data = path.read_bytes()
        self.sizes[url] = len(data)
        return url


def _needed(packages: Collection[str]) -> list[str]:
    return ["numpy", "pymunk", "cffi"] if "pymunk" in packages else ["numpy"]


def _wheel_in(folder: Path, package: str) -> Path | None:
    return max(folder.glob(f"{package}-*-{_PLATFORM}.whl"), default=None)


def _downloaded_pymunk() -> Path:
    """pymunk's wheel for browsers. The first time, pip fetches it into the settings folder."""
    folder = settings_file("wheels")
    if wheel := _wheel_in(folder, "pymunk"):
        return wheel
    with tempfile.TemporaryDirectory() as scratch:
        options = [*_PIP_OPTIONS.split(), "--dest", scratch, _PYMUNK]
        command = [sys.executable, "-m", "pip", "download", "--quiet", *options]
        said = subprocess.run(command, capture_output=True, text=True, errors="replace").stderr
        if (wheel := _wheel_in(Path(scratch), "pymunk")) is None:
            raise ValueError(
                f"pip could not fetch pymunk for browsers: {said.strip()[-300:]}\n"
                f'Fetch it with: pip download {_PIP_OPTIONS} --dest "{folder}" "{_PYMUNK}"'
            )
        write_files({folder / wheel.name: wheel.read_bytes()})
    return folder / wheel.name
