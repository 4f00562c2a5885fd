"""`tickwire dev`."""

import os
import re
import secrets
import signal
import subprocess
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer
import watchfiles

from tickwire.net.address import DEFAULT_PORT
from tickwire.tools.cli.common import LinkOption, as_path, fail, read_link, split_target
from tickwire.tools.cli.online import BackendOption
from tickwire.tools.cli.serve import TOKEN_VARIABLE
from tickwire.tools.cli.serve_options import PortOption
from tickwire.tools.cli.supervisor import PATIENCE, Supervised

_CODE = (".py", ".html", ".js", ".css")
_COLOURS = ("cyan", "green", "yellow", "magenta", "blue")
_SERVER_PATIENCE = 30.0
"""The server is given time for the game's async work, and then for its calls to a backend."""


class _Child(Supervised):
    """A Python process, whose lines are printed after its name."""

    def __init__(
        self,
        name: str,
        colour: int,
        arguments: list[str],
        variables: dict[str, str],
        patience: float = PATIENCE,
    ) -> None:
        self.output: list[str] = []
        """The first lines of its output."""
        super().__init__(
            arguments,
            patience,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"} | variables,
        )
        self._label = typer.style(f"{name:>8} |", _COLOURS[colour % len(_COLOURS)])
        self._echoing = threading.Thread(target=self._echo, daemon=True)
        self._echoing.start()

    def _echo(self) -> None:
        for line in self.process.stdout or ():
            if len(self.output) < 1000:
                self.output.append(line)
            typer.echo(f"{self._label} {line.rstrip()}")

    def find(self, pattern: str) -> str | None:
        found = re.search(pattern, "".join(self.output), re.MULTILINE)
        return found[1] if found else None

    def close(self) -> None:
        self.stop()
        try:
            self.process.wait(PATIENCE + 1)
        except subprocess.TimeoutExpired:
            typer.echo(f"{self._label} is still finishing its work")
        super().close()
        self._echoing.join(1)


class _DevProcesses:
    """A server and its clients. After a restart they have the same ports and links."""

    def __init__(self, command: list[str], port: int, script: Path | None, count: int) -> None:
        self._command, self._script, self._count = command, script, count
        self._ports = {"--port": str(port), "--dashboard-port": "0"}
        self._token, self._has_tabs = secrets.token_urlsafe(24), False
        self._server: _Child | None = None
        self._clients: list[_Child] = []
        self._is_up = False

    @property
    def is_abandoned(self) -> bool:
        """Whether every client has been closed, and none has crashed."""
        return {client.process.poll() for client in self._clients} == {0}

    def start(self) -> None:
        ports = [word for pair in self._ports.items() for word in pair]
        command = ["-m", "tickwire", *self._command, *ports]
        self._server = _Child("server", 0, command, {TOKEN_VARIABLE: self._token}, _SERVER_PATIENCE)
        self._is_up = False

    def poll(self) -> None:
        """Start the clients once the server is up, and stop them if it has exited."""
        if (server := self._server) is None:
            return
        if server.process.poll() is not None:
            self.stop()
            typer.echo("The server has stopped. It starts again when a file changes.")
        elif not self._is_up and (port := server.find(r"^Serving \S+ on 127\.0\.0\.1:(\d+)")):
            dashboard = server.find(r"^Dashboard: http://[\d.]+:(\d+)") or "0"
            self._is_up, self._ports = True, {"--port": port, "--dashboard-port": dashboard}
            self._start_clients(f"127.0.0.1:{port}")

    def _start_clients(self, address: str) -> None:
        for number in range(1, self._count + 1):
            if self._script:
                row, column = divmod(number - 1, 2)
                place = {"SDL_VIDEO_WINDOW_POS": f"{20 + 820 * column},{40 + 60 * row}"}
                command = [str(self._script), address]
                self._clients.append(_Child(f"player {number}", number, command, place))
            elif not self._has_tabs:  # Open tabs reload themselves.
                webbrowser.open_new(f"http://{address}/?dev")
        self._has_tabs = True

    def stop(self) -> None:
        for children in (self._clients, [self._server] if self._server else []):
            for child in children:
                child.stop()
            for child in children:
                child.close()
        self._server, self._clients = None, []


def _file_of(game: str) -> Path:
    name, _ = split_target(game)
    return (as_path(name) or Path(name.replace(".", "/"))).with_suffix(".py")


def _usual_client(game: Path) -> Path | None:
    for path in (game.with_name("play.py"), game.with_name("page")):
        if path.exists():
            return path
    return game if game.is_file() and b"__main__" in game.read_bytes() else None


def dev(
    game: Annotated[str, typer.Argument(metavar="[MODULE[:CLASS]]")] = "game",
    client: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            help="A script that joins the address in its first argument, or a page's folder. By "
            "default play.py, page, or the game's own file.",
        ),
    ] = None,
    clients: Annotated[int, typer.Option(min=0, max=16, help="How many to start.")] = 2,
    link: LinkOption = "typical",
    port: PortOption = DEFAULT_PORT,
    backend: BackendOption = None,
    watch: Annotated[
        list[Path] | None,
        typer.Option(exists=True, help="Another file or folder to watch, besides the code."),
    ] = None,
) -> None:
    """Run a server and some clients over a bad link, and restart them when a file changes."""
    read_link(link)
    if not (source := _file_of(game)).exists() and game == "game":
        fail("there is no game.py here. Name the game's module, or start with 'tickwire new NAME'")
    if (client := client or _usual_client(source)) is None and clients:
        fail(
            f"there is no play.py to run, and {source} has no \"if __name__ == '__main__':\" for "
            "its loop. Give --client SCRIPT, or --clients 0"
        )
    is_page = client is not None and (client.is_dir() or client.suffix == ".html")
    command = ["web", game, "--page", str(client)] if is_page else ["serve", game]
    command += ["--backend", backend] if backend else []
    processes = _DevProcesses(
        [*command, "--link", link], port, None if is_page else client, clients
    )
    others = [path.resolve() for path in watch or ()]
    folders = {Path(), *(path.parent for path in (source, client) if path and path.exists())}
    is_usual = watchfiles.DefaultFilter()

    def matters(change: watchfiles.Change, path: str) -> bool:
        """Only code and named paths count, or a game that wrote a file would restart for ever."""
        is_named = any(map(Path(path).resolve().is_relative_to, others))
        return is_usual(change, path) and (is_named or path.endswith(_CODE))

    # An exception could come in the middle of starting or stopping a child, so none is raised.
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.append(number))
    typer.echo(f"Every client is behind the {link} link. Ctrl-C stops.")
    changes = watchfiles.watch(
        *folders,
        *others,
        watch_filter=matters,
        rust_timeout=100,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    try:
        next(changes)  # The watching begins with this first call.
        processes.start()
        for changed in changes:
            if changed:
                typer.echo(f"Changed: {', '.join(sorted({Path(p).name for _, p in changed}))}")
                processes.stop()
                processes.start()
            processes.poll()
            if received or processes.is_abandoned:
                return
    finally:
        processes.stop()
