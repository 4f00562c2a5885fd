"""`tickwire serve`."""

from tickwire.tools.cli.common import load_game
from tickwire.tools.cli.serve_options import GameArgument, ServeOptions, with_option_groups
from tickwire.tools.cli.server_builder import Hosting


@with_option_groups
def serve(game: GameArgument, options: ServeOptions) -> None:
    """Run a dedicated server, on loopback unless it is --public."""
    Hosting(load_game(game), options).serve()
