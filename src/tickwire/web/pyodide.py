"""Where a page gets Python and NumPy."""

import os
from dataclasses import dataclass, field
from pathlib import Path

VERSION = "314.0.8"
_CDN = f"https://cdn.jsdelivr.net/pyodide/v{VERSION}/full/"
_PLATFORM = "pyemscripten_2026_0_wasm32"
_CDN_NUMPY = f"numpy-2.4.6-cp314-cp314-{_PLATFORM}.whl"
"""The name of NumPy's wheel, as that version's pyodide-lock.json has it."""
_SIZES = {
    "pyodide.mjs": 18_000,
    "pyodide.asm.mjs": 1_250_000,
    "pyodide.asm.wasm": 9_600_000,
    "python_stdlib.zip": 2_550_000,
    "pyodide-lock.json": 120_000,
}
"""The rough size of each file, for the loading bar."""
_NUMPY_SIZE = 3_000_000


@dataclass
class Runtime:
    """Where a page loads Pyodide and NumPy from: a CDN, or the site itself."""

    url: str = _CDN
    """Absolute, or relative to the folder of the page's scripts."""
    numpy: str = _CDN_NUMPY
    sizes: dict[str, int] = field(default_factory=lambda: {**_SIZES, _CDN_NUMPY: _NUMPY_SIZE})
    files: dict[str, bytes] = field(default_factory=dict)
    """What must be served with those scripts."""

    @classmethod
    def from_folder(cls, folder: str | os.PathLike[str]) -> "Runtime":
        """Pyodide's files and a NumPy wheel, and nothing else that is there."""
        folder = Path(folder).expanduser()
        if missing := [name for name in _SIZES if not (folder / name).is_file()]:
            raise ValueError(
                f"{folder} has no {missing[0]}. Give the folder of Pyodide {VERSION}, such as "
                f"node_modules/pyodide after: npm install pyodide@{VERSION}"
            )
        if f'"{VERSION}"'.encode() not in (folder / "pyodide.mjs").read_bytes():
            raise ValueError(f"the Pyodide in {folder} is not version {VERSION}")
        if not (wheels := sorted(folder.glob(f"numpy-*-{_PLATFORM}.whl"))):
            raise ValueError(
                f"{folder} has no NumPy. Run: pip download --no-deps --only-binary :all: "
                f"--platform {_PLATFORM} --python-version 3.14 --dest {folder} numpy"
            )
        found = {name: (folder / name).read_bytes() for name in (*_SIZES, wheels[-1].name)}
        url, sizes = f"pyodide-{VERSION}/", {name: len(data) for name, data in found.items()}
        return cls(url, wheels[-1].name, sizes, {url + name: data for name, data in found.items()})
