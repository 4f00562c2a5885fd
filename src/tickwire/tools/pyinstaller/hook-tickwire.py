"""PyInstaller cannot see what a compiled module imports, so this reads each one's source."""

import ast
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, get_module_attribute, get_package_paths

# A frozen game has no sources to compare, so it would run the stale modules.
if stale := get_module_attribute("tickwire._build", "STALE"):
    raise SystemExit(f"Compile Tickwire again before you freeze a game: {stale}")

site, package = get_package_paths("tickwire")
hiddenimports = ["tickwire._cython"]  # the support code that all compiled modules share
for declarations in Path(package).rglob("*.pxd"):
    for node in ast.walk(ast.parse(declarations.with_suffix(".py").read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module:
            hiddenimports.append(node.module)
            if Path(site, *node.module.split(".")).is_dir():
                hiddenimports += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            hiddenimports += [alias.name for alias in node.names]

datas = collect_data_files("tickwire.dashboard")
excludedimports = ["arcade", "panda3d", "pygame", "js"]
"""The net graph draws in any of them. The game's own imports say which it needs."""
