"""People's text: which characters can do harm, and where it may be cut.

`str.isprintable` is no test for such text. It also rejects joiners, most spaces, and every emoji
that is newer than Python's own Unicode tables.
"""

import re
import unicodedata
from collections.abc import Callable

_FLAG = "\U0001f3f4[\U000e0030-\U000e0039\U000e0061-\U000e007a]{3,7}\U000e007f"
"""The flag emoji of a region such as Scotland, which is the only proper use of tag characters."""
_UNSAFE = (
    "\x00-\x1f\x7f-\x9f"  # controls, which include escapes and line breaks
    "\u2028\u2029"  # line and paragraph separators
    "\u202a-\u202e\u2066-\u2069"  # bidi embeddings, overrides and isolates
    "\u206a-\u206f\ufff9-\ufffb"  # deprecated format controls, and annotations that hide text
    "\ud800-\udfff"  # lone surrogates, which cannot be encoded
    "\U000e0000-\U000e007f"  # tags, which are invisible
)
_FLAG_OR_UNSAFE = re.compile(f"({_FLAG})|[{_UNSAFE}]")

PICTOGRAPH = (
    "[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23fa\u24c2\u25aa-\u27bf\u2934\u2935"
    "\u2b05-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
"""A pattern for the ranges that hold emoji, with the room that Unicode has kept for new ones."""
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef"
    "\u2800\ufffc\U0001d159]"
)
"""What `str.isprintable` accepts of Unicode's default ignorable characters, and blank symbols."""
_ARABIC_LETTER = "[\u0620-\u064a\u066e-\u06d3\u06d5\u06ee\u06ef\u06fa-\u06ff\u0750-\u077f]"
_INDIC_VIRAMA = "[\u094d\u09cd\u0a4d\u0acd\u0b4d\u0bcd\u0c4d\u0ccd\u0d4d\u0dca]"
_REGIONS = "|".join(
    "".join(chr(0xE0000 + ord(letter)) for letter in code) for code in ("gbeng", "gbsct", "gbwls")
)
_VISIBLE_SEQUENCE = re.compile(
    f"\U0001f3f4(?:{_REGIONS})\U000e007f"  # the only flags of regions that fonts have
    f"|{PICTOGRAPH}[\ufe0e\ufe0f]?(?:\u200d(?={PICTOGRAPH}))?"  # an emoji, which may join the next
    "|[0-9#*]\ufe0f\u20e3"  # a keycap
    f"|{_ARABIC_LETTER}[\u064b-\u065f]*\u200c(?={_ARABIC_LETTER})"  # Persian's non-joiner
    f"|\u200d{_INDIC_VIRAMA}|{_INDIC_VIRAMA}[\u200c\u200d]"  # the form of a conjunct
    "|[\u3400-\u9fff\U00020000-\U0003134a][\ufe00-\ufe02\U000e0100-\U000e01ef]"  # of an ideograph
    "|[\u1820-\u18aa](?:[\u180b-\u180d\u180f]|\u180e(?=[\u1820\u1821]))"  # of a Mongolian letter
)
"""The places in which a character with no shape of its own changes that of its neighbours."""

_EXTENDER = re.compile(
    "[\u200c\u200d"  # joiners
    "\u0e33\u0eb3\uff9e\uff9f"  # Thai, Lao and kana signs that are not classed as marks
    "\u1160-\u11ff\ud7b0-\ud7ff"  # Hangul vowels and final consonants
    "\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]"  # skin tones and tags
)
_REGIONAL_INDICATORS = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_VIRAMA = 9
"""The combining class of the signs that join two consonants in Indic scripts."""


def replace_unsafe(text: str, replacement: Callable[[str], str]) -> str:
    """Replaces each character that could drive a terminal, or forge or reorder a line."""
    return _FLAG_OR_UNSAFE.sub(lambda found: found[1] or replacement(found[0]), text)


def without_unsafe(text: str) -> str:
    return replace_unsafe(text, lambda _: "")


def first_invisible(text: str) -> str | None:
    """The first character that a reader could not make out where it stands, for checking names."""
    rest = _VISIBLE_SEQUENCE.sub("", text)
    return next((each for each in rest if not each.isprintable() or _BLANK.match(each)), None)


def whole_prefix(text: str, most: int) -> str:
    """Up to `most` code points, ending between two characters as a reader sees them."""
    end = min(most, len(text))
    while 0 < end < len(text) and _is_inside_grapheme(text, end):
        end -= 1
    return text[:end]


def shorten(text: str, most: int) -> str:
    """Text that takes over `most` bytes of UTF-8 is cut to fit, and then ends in three dots."""
    text = text[: most + 1].encode(errors="replace").decode()
    if len(data := text.encode()) <= most:
        return text
    return whole_prefix(text, len(data[: most - 3].decode(errors="ignore"))) + "..."


def _is_inside_grapheme(text: str, at: int) -> bool:
    """The rules of Unicode's UAX 29 for emoji, marks and conjuncts. The `regex` package has them
    too, but this code also runs in browsers, which are sent no compiled package but NumPy.
    """
    before, after = text[at - 1], text[at]
    if after in _REGIONAL_INDICATORS:  # a country's flag is a pair of them
        return (at - len(text[:at].rstrip(_REGIONAL_INDICATORS))) % 2 == 1
    return (
        unicodedata.category(after).startswith("M")
        or _EXTENDER.match(after) is not None
        or before == "\u200d"
        or (unicodedata.combining(before) == _VIRAMA and after.isalpha())
    )
