"""The name of a room: as people type it, and in a client's introduction."""

import re
import unicodedata

from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.text import PICTOGRAPH, first_invisible

MAX_BYTES = 64
_MARK = b"R"
_STYLED_EMOJI = re.compile(f"({PICTOGRAPH})[\ufe0e\ufe0f]")


def room_name(typed: str) -> str:
    """Without its case, its Unicode form and its spare spaces."""
    if not isinstance(typed, str):
        raise TypeError(f"the name of a room is a str, not {typed!r}")
    # An emoji that folds to plain text, as the trade mark sign does, must not leave its selector.
    text = _STYLED_EMOJI.sub(
        lambda m: m[0 if unicodedata.is_normalized("NFKC", m[1]) else 1], typed
    )
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    name = " ".join(folded.split())
    if invisible := first_invisible(name):
        raise ValueError(
            f"the name of a room is visible text, but {typed!r:.80} has U+{ord(invisible):04X}"
        )
    if len(name.encode()) > MAX_BYTES:
        raise ValueError(
            f"the name of a room is up to {MAX_BYTES} bytes of text, not {typed!r:.80}"
        )
    return name


def write_room(name: str) -> bytes:
    return _MARK + bytes([len(name.encode())]) + name.encode() if name else b""


def read_room(introduction: bytes) -> tuple[str | None, bytes]:
    """Given what follows the fingerprint. Returns any name, and the rest."""
    if not introduction.startswith(_MARK):
        return None, introduction
    reader = Reader(introduction[len(_MARK) :])
    try:
        return room_name(reader.sized().decode()), reader.rest()
    except ValueError:
        raise Malformed("that is not the name of a room") from None
