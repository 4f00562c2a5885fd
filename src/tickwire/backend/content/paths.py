"""The paths that a version may have: those that mean one place inside it, on every system."""

import re
import unicodedata
from collections.abc import Iterable

FORMAT = 1
FORMAT_FIELD = "x-tickwire-content"

_BAD_PART = re.compile(
    r'^$|[\x00-\x1f\x7f\ud800-\udfff<>:"\\|?*]|[. ]$|~\d'
    r"|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d\u00b9\u00b2\u00b3]) *(\.|$)",
    re.IGNORECASE,
)
"""Besides . and .., what Windows would take for a drive, a stream, a device or a short name."""
_LONGEST_PART = 255


def check_paths(paths: Iterable[str]) -> None:
    """Raises `ValueError` if a path is unsafe on some system, or two would collide on one."""
    seen: dict[str, tuple[str, bool]] = {}
    for path in paths:
        parts = path.split("/")
        if any(_BAD_PART.search(part) or len(part.encode()) > _LONGEST_PART for part in parts):
            raise ValueError(f"{path!r} is not a name that every system can hold")
        for depth in range(1, len(parts) + 1):
            place = "/".join(parts[:depth]), depth == len(parts)
            folded = unicodedata.normalize("NFD", place[0]).casefold()
            if (other := seen.setdefault(folded, place)) != place:
                raise ValueError(f"{path!r} and {other[0]!r} would be one place on some systems")
