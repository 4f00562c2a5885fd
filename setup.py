"""Compiles each module that has a .pxd beside it. Without a compiler they stay interpreted.

A .pxd with the line "# setup.py: inline" has the whole C form of its module, which is compiled into
the modules that use it. Its .py serves only when they are interpreted.

Each compiled module is cached under a hash of all that it was made from, so a build compiles only
what has changed. Checkouts can share a cache by setting TICKWIRE_BUILD_CACHE to one folder.
"""

import filecmp
import gc
import hashlib
import json
import os
import re
import runpy
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import Cython
from Cython.Compiler import Options
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

# By default a typed view has room for eight dimensions, and takes 208 bytes of its object. With
# room for two, the least that Cython allows, it takes 64. Cython reads this as it is imported.
Options.buffer_max_dims = 2
from Cython.Build import cythonize  # noqa: E402

CACHE = Path(os.environ.get("TICKWIRE_BUILD_CACHE", "build/compiled"))
SHARED = "tickwire._cython"
"""The module that holds Cython's own support code, which would otherwise be in every module."""
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # C types come from the .pxd files alone; annotations are for mypy
    "auto_pickle": False,
    "initializedcheck": False,  # an unset view is empty, and fails its bounds check
}

build = SimpleNamespace(**runpy.run_path("src/tickwire/_build.py"))
SOURCES = build.hashes(build.sources())


def gcc_flags(extension: Extension) -> list[str]:
    """The options for GCC and Clang.

    -O2 takes twice as long as -O1, and pays only in the innermost loops. A module asks for it with
    the line "# setup.py: -O2" in its .pxd.
    """
    # A fused multiply-add would round once where the interpreter rounds twice.
    # Looking for things to warn of in generated C would take an eighth of the time.
    flags = ["-ffp-contract=off", "-w", "-g0"]
    if sys.platform == "linux":
        flags.append("-fno-plt")  # saves a jump in each call to the interpreter
    declarations = [Path(each).with_suffix(".pxd").read_bytes() for each in extension.sources]
    if any(b"# setup.py: -O2" in each for each in declarations):
        # Left to itself, the compiler finds Cython's helpers too long to inline.
        return [*flags, "-O2", "-DCYTHON_INLINE=inline __attribute__((always_inline))"]
    return [*flags, "-O1"]


def add_declarations(pxd: str, found: set[str]) -> None:
    """Adds this .pxd, and each whose name is in one of its cimports, and so on.

    Cython 3.3's own search misses `from package cimport module`.
    """
    found.add(pxd)
    cimports = re.findall(r".*\bcimport\b(?: *\([^)]*|.*)", Path(pxd).read_text("utf-8"))
    words = re.findall(r"\w+", " ".join(cimports))
    for other in SOURCES:
        if other.endswith(".pxd") and other not in found and Path(other).stem in words:
            add_declarations(other, found)


class AllOrNothing(build_ext):
    """Builds every module or none, since the compiled modules call each other in C."""

    def build_extensions(self) -> None:
        self.force = True  # the cache decides what is up to date, and files' times do not
        self.cached = {each.name: CACHE / self.cache_key(each) for each in self.extensions}
        missing = [each for each in self.extensions if not self.cached[each.name].exists()]
        try:
            self.compile(missing[:1])  # alone, to find out early if there is no compiler
            self.compile(missing[1:])
        except (BaseError, CCompilerError, OSError) as error:
            self.warn(f"cannot compile ({error}); Tickwire will run interpreted")
            self.extensions, self.cached = [], {}
        self.copy_from_cache(Path(self.build_lib))

    def copy_extensions_to_source(self) -> None:
        """For an editable install. The record is what `tickwire._build` checks on import."""
        self.copy_from_cache(Path("src"))
        build.record_file().write_text(json.dumps(SOURCES | build.hashes(build.binaries())))

    def cache_key(self, extension: Extension) -> str:
        files = {"setup.py", *extension.sources}
        for source in extension.sources:
            add_declarations(source.removesuffix(".py") + ".pxd", files)
        hashes = [(name, SOURCES[name]) for name in sorted(files)]
        commands = [getattr(self.compiler, each, None) for each in ("compiler_so", "linker_so")]
        tools = [Cython.__version__, sys.version, self.plat_name, commands]
        inputs = [self.get_ext_filename(extension.name), hashes, tools]
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    def compile(self, extensions: list[Extension]) -> None:
        """Translates them to C in turn, since Cython is not thread-safe, and then compiles them."""
        for extension in extensions:
            print(f"compiling {extension.name}", flush=True)
            if self.compiler.compiler_type != "msvc":
                extension.extra_compile_args = gcc_flags(extension)
            (translated,) = cythonize(
                [Extension(extension.name, extension.sources)],
                build_dir=self.build_temp,
                include_path=["src"],
                compiler_directives=DIRECTIVES,
                shared_utility_qualified_name=SHARED,
                force=True,
                quiet=True,
            )
            extension.sources = translated.sources
        if build.hashes(build.sources()) != SOURCES:
            sys.exit("a source file changed during the build; run it again")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(self.compile_into_cache, extensions))

    def compile_into_cache(self, extension: Extension) -> None:
        self.build_extension(extension)
        replace(self.cached[extension.name], Path(self.get_ext_fullpath(extension.name)))

    def copy_from_cache(self, folder: Path) -> None:
        """Also deletes the compiled modules that an earlier build left and this one lacks."""
        wanted = {folder / self.get_ext_filename(name): file for name, file in self.cached.items()}
        for path in set(build.binaries(folder / "tickwire")) - wanted.keys():
            path.unlink()
        for path, cached in wanted.items():
            if not (path.exists() and filecmp.cmp(path, cached, shallow=False)):
                replace(path, cached)


def replace(target: Path, source: Path) -> None:
    """Copies in one step, since another process may be reading or running the target."""
    target.parent.mkdir(parents=True, exist_ok=True)
    Path(shutil.copy(source, f"{target}.{os.getpid()}")).replace(target)


gc.set_threshold(100_000)  # or Cython spends a fifth of its time looking for garbage
modules = [
    Extension(".".join(pxd.with_suffix("").parts[1:]), [pxd.with_suffix(".py").as_posix()])
    for pxd in sorted(Path("src").rglob("*.pxd"))
    if b"# setup.py: inline" not in pxd.read_bytes()
]
setup(cmdclass={"build_ext": AllOrNothing}, ext_modules=[Extension(SHARED, []), *modules])
