"""The demos that use a backend. Importing this needs the `backend-client` extra."""

import contextlib
import hashlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

import tickwire as tw
from tickwire.backend import Agent, Backend, BackendError
from tickwire.demos.fleet import terminal
from tickwire.demos.saucers import online, ranked
from tickwire.net.settings import settings_file
from tickwire.tools.cli.common import fail
from tickwire.tools.cli.online import TOKEN_FILE, backend_errors, server_token

_LISTING_TIMEOUT = 10


@dataclass
class OnlineDemo:
    """Signs in to a backend, and plays one of the demos that need it."""

    url: str
    name: str
    account: str | None
    insecure: bool

    @contextlib.contextmanager
    def _signed_in(self) -> Iterator[Backend]:
        """Each --name is another guest, so that two can play on one machine."""
        with backend_errors():
            whose = hashlib.sha256(self.name.encode()).hexdigest()[:12]
            session = settings_file(f"demo-{whose}.session")
            with Backend(self.url, session, insecure=self.insecure, patience=3) as backend:
                me = _sign_in(backend, self.account)
                typer.echo(f"Signed in as {tw.printable(me) if me else 'a guest'}.")
                yield backend

    def fleet(self, rival: str | None) -> None:
        with self._signed_in() as backend, contextlib.suppress(EOFError, KeyboardInterrupt):
            terminal.play(backend, rival)

    def saucers(
        self,
        token_file: Path | None,
        headless: bool,
        seconds: float | None,
        play: Callable[[str], Any],
    ) -> None:
        with self._signed_in() as backend, contextlib.ExitStack() as stack:
            listed = backend.servers(queue=ranked.NAME).result()
            if all(server.players for server in listed):
                if (token := server_token(self.url, token_file)) is None and listed:
                    typer.echo("Every server has a match, so this waits for one to end.")
                else:
                    stack.enter_context(self._own_server(token))
            screen: online.MatchScreen = online.Terminal()
            if not headless:  # This is imported only now, because pygame is an extra.
                from tickwire.demos.saucers.match_screen import Window

                screen = Window(seconds)
            with contextlib.suppress(KeyboardInterrupt):
                online.play_match(backend, screen, play)

    @contextlib.contextmanager
    def _own_server(self, token: str | None) -> Iterator[None]:
        if token is None:
            fail(
                f"that backend has no Saucers server. Add --token-file DATA/{TOKEN_FILE} to run "
                "one here, or give the same to: tickwire serve "
                f"tickwire.demos.saucers.ranked:Ranked --backend {self.url}"
            )
        typer.echo("No Saucers server is free, so this runs one, for this machine.")
        server = tw.Server(ranked.Ranked, 0)
        with Agent(server, self.url, token, insecure=self.insecure) as agent, server.start():
            deadline = time.monotonic() + _LISTING_TIMEOUT
            while not agent.listed:
                if agent.error or time.monotonic() > deadline:
                    fail(f"cannot list that server: {agent.error or 'no answer'}")
                time.sleep(0.02)
            yield


def _sign_in(backend: Backend, account: str | None) -> str | None:
    try:
        name = backend.sign_in().result().name
    except BackendError as error:
        if error.error != "unauthorized":
            raise
        name = backend.sign_in().result().name  # The session has ended, so this is a new guest.
    if account is None or (name or "").casefold() == account.casefold():
        return name
    try:
        backend.find_account(account).result()
    except BackendError as error:
        if error.error != "not_found":
            raise
        password = typer.prompt("Choose a password", hide_input=True, confirmation_prompt=True)
        return backend.register(account, password).result().name
    return backend.log_in(account, typer.prompt("Password", hide_input=True)).result().name
