"""The `tickwire` command."""

import sys
from collections.abc import Callable

import typer

from tickwire import _startup
from tickwire.tools.cli import (
    admin,
    backend,
    ban_commands,
    bench,
    bot_commands,
    check,
    demo,
    dev,
    doctor,
    lab,
    new,
    nodes,
    publish,
    replay,
    serve,
    servers,
    web,
)

app = typer.Typer(
    help="Real-time multiplayer for Python games.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"]},
    pretty_exceptions_enable=False,
)
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Making a game": (new.new, dev.dev, demo.demo, lab.lab, check.check, replay.replay),
    "Playing online": (
        serve.serve,
        web.web,
        servers.servers,
        doctor.doctor,
        ban_commands.bans,
        bot_commands.bots,
    ),
    "Growing": (backend.backend, publish.publish, nodes.node, nodes.nodes, nodes.world),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.command(hidden=True)(check.check_once)
app.add_typer(admin.app, name="admin", rich_help_panel="Growing")
app.add_typer(bench.app, name="bench", rich_help_panel="Growing")


def main() -> None:
    try:
        _startup.raise_on_ctrl_c()
        app(prog_name="tickwire")
    except KeyboardInterrupt:  # Typer catches only those that come while a command is running.
        sys.exit(130)
    finally:
        _startup.exit_on_ctrl_c()
