"""Reads the numbers of a file as people and spreadsheets write them: 1,042.5 or 1.042,5.

A value such as 1.042 or 1,042 can be read in both ways. A file has one decimal mark, so any value
that can be read in only one way settles it. If none does, the file is refused.
"""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_MARKS = {".": "point", ",": "comma"}
_SEPARATORS = {".": ",' \u00a0\u202f\u2019", ",": ".' \u00a0\u202f\u2019"}
"""By decimal mark, what may stand between thousands."""
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{separators}])\d{{3}}(\1\d{{3}})*([{mark}]\d*)?")
    for mark, separators in _SEPARATORS.items()
}


class CsvCell(NamedTuple):
    """The text of one cell, and where it is in its file."""

    line: int
    name: str
    text: str
    is_whole: bool = False
    """Whether its column can hold only whole numbers."""

    def __str__(self) -> str:
        return f"{self.name} is {self.text.strip()[:40]!r}"


def _parse(text: str, mark: str) -> float | None:
    text = text.strip().replace("\u2212", "-")
    if grouped := _GROUPED[mark].fullmatch(text):
        text = text.replace(grouped[1], "")
    if mark != "." and "." in text:
        return None
    try:
        value = float(text.replace(mark, "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _readings(cell: CsvCell) -> dict[str, float]:
    """Its value under each decimal mark that makes sense of it."""
    values = {mark: value for mark in _MARKS if (value := _parse(cell.text, mark)) is not None}
    whole = {mark: value for mark, value in values.items() if value.is_integer()}
    return whole if cell.is_whole and whole else values


def is_number(text: str) -> bool:
    return any(_parse(text, mark) is not None for mark in _MARKS)


class NumberReader:
    """Reads a file's numbers, whether it has a decimal point or a decimal comma."""

    def __init__(
        self, path: Path, cells: Iterable[CsvCell], *, point_is_usual: bool = False
    ) -> None:
        """The first of `cells` that can be read in only one way gives the decimal mark.

        If none does and `point_is_usual`, as in a file of comma-separated values, 1.042 is a
        fraction.
        """
        self._path, self._point_is_usual = path, point_is_usual
        self._mark, self._example = "", ""
        for cell in cells:
            if ("." in cell.text or "," in cell.text) and len(readings := _readings(cell)) == 1:
                (self._mark,), self._example = readings, f"on line {cell.line} {cell}"
                break

    def read(self, cell: CsvCell) -> float:
        """Raises `ValueError`."""
        is_plain = "," not in cell.text and (self._point_is_usual or "." not in cell.text)
        mark = self._mark or ("." if is_plain else "")
        if mark and (value := _parse(cell.text, mark)) is not None:
            return value
        raise ValueError(f"{self._path}, line {cell.line}: {self._fault(cell)}")

    def _fault(self, cell: CsvCell) -> str:
        if not is_number(cell.text):
            return f"{cell.name} must be a number such as 12.5, not {cell.text[:40]!r}"
        if self._mark:
            return (
                f"{cell}, but {self._example}, which needs a decimal {_MARKS[self._mark]}. "
                "Use one decimal mark in the whole file"
            )
        text = cell.text.strip()
        whole = re.sub("[.,]", "", text)
        return (
            f"{cell}, which is ambiguous: it could be {whole} or a number with three decimals. "
            f"Save the file without thousands separators, or if it has none, write {text}0 there"
        )
