"""PyInstaller cannot see what a compiled module imports, so this reads each one's source."""

import ast
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, get_package_paths

site, package = get_package_paths("tickwire")
hiddenimports: list[str] = []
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
