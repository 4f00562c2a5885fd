"""`tickwire web`, and the site that a node or a world can serve too."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import tickwire as tw
from tickwire.demos import saucers
from tickwire.demos.saucers.game import Saucers
from tickwire.game.game import schema_of
from tickwire.tools.cli.common import errors_in_words, fail, load_game, options_under
from tickwire.tools.cli.serve import Hosting
from tickwire.tools.cli.serve_options import GameArgument, ServeOptions, with_option_groups
from tickwire.web import Bundle, site
from tickwire.web import export as write_site

_of_site = options_under("The site")

PyodideOption = Annotated[
    Path | None,
    _of_site(
        envvar="TICKWIRE_PYODIDE", help="A folder with Pyodide and its wheels, in place of the CDN."
    ),
]
WebFlag = Annotated[bool, _of_site("--web", help="Also serve the site, as `tickwire web` does.")]


@dataclass
class SiteOptions:
    """What a game's site is made of. Each field is an option of the same name."""

    page: Annotated[
        Path | None, _of_site(help="Your HTML file, or a folder with an index.html.")
    ] = None
    main: Annotated[
        str | None, _of_site(metavar="MODULE", help="Python to run in the page, which draws it.")
    ] = None
    include: Annotated[
        list[str] | None, _of_site(help="Another module, data file or folder for the bundle.")
    ] = None
    server: Annotated[
        str | None, _of_site(metavar="MODULE:CLASS", help="A subclass that only the server has.")
    ] = None
    pyodide: PyodideOption = None

    def build(
        self, game: str, connect: str | None = None
    ) -> tuple[type[tw.Game], dict[str, bytes]]:
        """Returns the class that the server is to run, and the site's files."""
        cls = load_game(game)
        with errors_in_words(OSError, ValueError, SyntaxError, ImportError):
            bundle = Bundle(cls, main=self.main, include=self.include or ())
        served = _server_class(self.server, bundle) if self.server else cls
        page = self.page or (None if self.main else own_page(cls))
        with errors_in_words(OSError, ValueError):
            files = site(bundle, page=page, pyodide=self.pyodide, connect=connect)
        _list(bundle, files)
        return served, files

    def hosting(self, game: str, options: ServeOptions, *, web: bool) -> Hosting:
        """The server has a site with `web`, or if an option says what to put in one."""
        if not (web or self.page or self.main or self.include or self.server):
            return Hosting(load_game(game), options)
        served, files = self.build(game)
        return Hosting(served, options, files)


@with_option_groups
def web(
    game: GameArgument,
    options: ServeOptions,
    contents: SiteOptions,
    export: Annotated[
        Path | None, _of_site(help="Write the site to this folder, and do not serve it.")
    ] = None,
    connect: Annotated[
        str | None, _of_site(help="The wss:// address for the page to join, if it is not its own.")
    ] = None,
) -> None:
    """Run a server whose players can join from a link, with the game's Python in their browsers."""
    served, files = contents.build(game, connect)
    if not export:
        return Hosting(served, options, files).serve()
    with errors_in_words(OSError, ValueError):
        write_site(files, export)
    typer.echo(f"Wrote {len(files)} files to {export}.")
    return typer.echo(f"The page joins {connect or 'the site that it comes from; see --connect'}.")


def own_page(game: type[tw.Game]) -> Path | None:
    return Path(saucers.__file__).with_name("page") if issubclass(game, Saucers) else None


def _server_class(target: str, bundle: Bundle) -> type[tw.Game]:
    served = load_game(target)
    if (module := served.__module__) in bundle.modules:
        fail(f"{module} would be in the bundle. Give the server a module that nothing imports")
    ours, theirs = schema_of(bundle.game), schema_of(served)
    if ours.fingerprint != theirs.fingerprint:
        fail(f"{target} is not the same game: {ours.differences(theirs.encoded)}")
    return served


def _list(bundle: Bundle, files: dict[str, bytes]) -> None:
    """Print what the site holds, so that nobody publishes a file by mistake."""
    page = [path for path in files if not path.startswith("tickwire/")]
    for what, names in (
        ("Players can read", [*bundle.published, *page]),
        ("Left out, unless you --include them", bundle.left_out),
    ):
        if names:
            typer.echo(tw.printable(f"{what}: {', '.join(names)}"))
