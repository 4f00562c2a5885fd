"""The `tickwire` command."""

import typer

from tickwire.cli import (
    admin,
    backend,
    bans,
    bench,
    bots,
    check,
    demo,
    doctor,
    lab,
    nodes,
    publish,
    replay,
    serve,
    servers,
    web,
    world,
)

app = typer.Typer(
    help="Real-time multiplayer for Python games.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(web.web)
app.command()(nodes.node)
app.command()(nodes.nodes)
app.command()(world.world)
app.command()(bans.bans)
app.command()(backend.backend)
app.command()(servers.servers)
app.command()(publish.publish)
app.command()(demo.demo)
app.command()(bots.bots)
app.command()(lab.lab)
app.command()(check.check)
app.command(hidden=True)(check.rehearse)
app.command()(replay.replay)
app.command()(doctor.doctor)
app.add_typer(admin.app, name="admin")
app.add_typer(bench.app, name="bench")


def main() -> None:
    app(prog_name="tickwire")
