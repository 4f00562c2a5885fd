"""How PyInstaller finds the hook beside this file."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]
