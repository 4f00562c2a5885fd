"""The name of a room: as people type it, and as it is read from the wire."""

import re
import unicodedata

from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.text import PICTOGRAPH, first_invisible

MAX_BYTES = 64
_STYLED_EMOJI = re.compile(f"({PICTOGRAPH})[\ufe0e\ufe0f]")


def room_name(typed: str) -> str:
    """Normalise a room's name: fold its case and Unicode form, and drop spare spaces."""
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


def read_room(reader: Reader) -> str:
    return decode_room(reader.sized())


def decode_room(data: bytes) -> str:
    try:
        return room_name(data.decode())
    except ValueError:
        raise Malformed("that is not the name of a room") from None
