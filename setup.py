"""Compiles each module that has a .pxd beside it. Without a compiler they stay interpreted."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError


class AllOrNothing(build_ext):
    """The compiled modules call each other in C, so a partial build is worse than none."""

    def build_extensions(self) -> None:
        if self.compiler.compiler_type != "msvc":
            for extension in self.extensions:
                # A fused multiply-add rounds once where the interpreter rounds twice.
                extension.extra_compile_args += ["-ffp-contract=off", "-O3", "-g0"]
                # Left to itself, the compiler finds Cython's helpers too long to inline.
                inline = "inline __attribute__((always_inline))"
                extension.define_macros.append(("CYTHON_INLINE", inline))
        try:
            super().build_extensions()
        except (BaseError, CCompilerError, OSError) as error:
            self.warn(f"cannot compile ({error}); Tickwire will run interpreted")
            for extension in self.extensions:
                Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
            self.extensions = []


modules = [
    Extension(".".join(pxd.with_suffix("").parts[1:]), [pxd.with_suffix(".py").as_posix()])
    for pxd in sorted(Path("src").rglob("*.pxd"))
]
setup(
    cmdclass={"build_ext": AllOrNothing},
    options={"build_ext": {"parallel": 4}},
    ext_modules=cythonize(
        modules,
        build_dir="build/cython",
        include_path=["src"],
        # C types come from the .pxd files alone; the annotations are for mypy.
        compiler_directives={
            "language_level": 3,
            "annotation_typing": False,
            "auto_pickle": False,
            "initializedcheck": False,  # an unset view is empty, and fails its bounds check
        },
    ),
)
