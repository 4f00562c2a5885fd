"""The `tickwire` logger, in which a player's text cannot forge a line or drive a terminal."""

import logging
import traceback
from collections.abc import Hashable

from tickwire.game.text import replace_unsafe, whole_prefix

_LONGEST_LINE = 4000
_QUIET_SECONDS = 5.0


def printable(text: str) -> str:
    """Spell out line breaks, escape sequences, bidi overrides and other control characters.

    Emoji, joiners and spaces of every kind are kept.
    """
    return replace_unsafe(text, lambda character: ascii(character)[1:-1])


class LogFilter(logging.Filter):
    """Makes each message one printable line, and likewise each exception's in a traceback."""

    def filter(self, record: logging.LogRecord) -> bool:
        try:
            message = record.getMessage()
        except (TypeError, ValueError):
            return True  # the handler reports a bad format, where a filter would raise it
        record.msg, record.args = _line(message), ()
        if record.exc_info and record.exc_info[1]:
            parts = traceback.format_exception(record.exc_info[1])
            record.exc_text = "\n".join(f"  {line}" for part in parts for line in _lines(part))
        return True


def _line(text: str) -> str:
    line = printable(whole_prefix(text, _LONGEST_LINE))
    if max(len(text), len(line)) <= _LONGEST_LINE:
        return line
    return whole_prefix(line, _LONGEST_LINE - 3) + "..."


def _lines(part: str) -> list[str]:
    """Split part of a traceback. A stack frame keeps its line breaks, and a message does not."""
    text = part.strip("\n")
    return [_line(line) for line in (text.split("\n") if text.startswith(" ") else [text])]


log = logging.getLogger("tickwire")
log.addFilter(LogFilter())


class LogThrottle:
    """Lets what happens over and over be logged once every few seconds, with a count."""

    def __init__(self) -> None:
        self._logged: dict[Hashable, tuple[float, int]] = {}

    def suffix(self, subject: Hashable, now: float, count: int = 1) -> str | None:
        """What to add to the line, or None if it is too soon for one."""
        logged_at, skipped = self._logged.get(subject, (float("-inf"), 0))
        if now - logged_at < _QUIET_SECONDS:
            self._logged[subject] = (logged_at, skipped + count)
            return None
        self._logged[subject] = (now, 0)
        more = skipped + count - 1
        return f" (and {more} more times since it was last logged)" if more else ""
