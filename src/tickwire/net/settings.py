"""The user's settings folder, which holds keys, bans and a backend's data."""

from pathlib import Path


def settings_file(name: str) -> Path:
    import typer  # slow to import, and seldom needed by a game

    return Path(typer.get_app_dir("tickwire")) / name
