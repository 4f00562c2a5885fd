"""Reads a CSV file of numbers, gzipped or not, as spreadsheets write them: 1,042.5 or 1.042,5.

A value such as 1.042 or 1,042 can be read in both ways. A file has one decimal mark, so any value
that can be read in only one way settles it. If none does, the file is refused.
"""

import contextlib
import csv
import gzip
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}(\.\d+)?")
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


def _is_number(text: str) -> bool:
    return any(_parse(text, mark) is not None for mark in _MARKS)


class NumberReader:
    """Reads a file's numbers, whether it has a decimal point or a decimal comma."""

    def __init__(self, path: Path, cells: Iterable[CsvCell], *, point_is_usual: bool) -> None:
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
        if not _is_number(cell.text):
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


def _read_lines(path: Path) -> list[str]:
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if path.suffix == ".gz" else data
        return data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), whole: Sequence[str] = ()
) -> dict[str, list[float]]:
    """The named columns. The header is the first line that has all of `required`.

    `whole` names the columns that cannot hold fractions, where 1.042 can only be 1042.
    """
    lines = _read_lines(path)
    start, delimiter, names = _find_header(path, lines, required)
    wanted = {name: names.index(name) for name in (*required, *optional) if name in names}
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise ValueError(f"{path} has two columns named {twice[0]}")
    if not (rows := _read_rows(path, lines, start + 1, delimiter)):
        raise ValueError(f"{path} has no rows below its header")
    if delimiter == ",":
        _check_split_numbers(path, rows, len(names), max(wanted.values()))
    for line, row in rows.items():
        if "".join(row[len(names) :]).strip():
            raise ValueError(f"{path}, line {line}: more values than the header has columns")

    def column(at: int) -> Iterator[CsvCell]:
        name, is_whole = names[at], names[at] in whole and delimiter != ","
        for line, row in rows.items():
            yield CsvCell(line, name, row[at] if at < len(row) else "", is_whole)

    # A column that is not wanted can settle the decimal mark too, if it has nothing but numbers.
    others = (at for at in range(len(names)) if at not in wanted.values() and delimiter != ",")
    numeric = (at for at in others if all(_is_number(c.text or "0") for c in column(at)))
    cells = chain.from_iterable(map(column, chain(wanted.values(), numeric)))
    numbers = NumberReader(path, cells, point_is_usual=delimiter == ",")
    return {name: [*map(numbers.read, column(at))] for name, at in wanted.items()}


def read_column(path: Path, name: str) -> list[float]:
    """The numbers in a file that has one to a line, and no header."""
    cells = [
        CsvCell(at, name, line) for at, line in enumerate(_read_lines(path), 1) if line.strip()
    ]
    return [*map(NumberReader(path, cells, point_is_usual=False).read, cells)]


def _read_rows(path: Path, lines: list[str], start: int, delimiter: str) -> dict[int, list[str]]:
    """The rows that are not blank, by the number of their line."""
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    rows, first = {}, start
    try:
        for row in reader:
            end = start + reader.line_num
            if end > first + 1:  # a stray quotation mark must not swallow the rows below it
                next(csv.reader(lines[first:end], reader.dialect, strict=True))
            if "".join(row).strip():
                rows[first + 1] = row
            first = end
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {first + 1}: a quotation mark is not closed, or a value is too long "
            f"({error})"
        ) from None
    return rows


def _check_split_numbers(path: Path, rows: dict[int, list[str]], columns: int, last: int) -> None:
    """Between commas, 1,042 is two values, which pushes one past the `last` column that is used."""
    narrowest = min(map(len, rows.values()))
    for line, row in rows.items():
        if len(row) > narrowest and "".join(row[last + 1 : last + 2]).strip():
            for left, right in pairwise(row[: last + 2]):
                is_suspect = len(row) > columns or right.startswith("0")
                if is_suspect and _THOUSANDS.fullmatch(text := f"{left},{right}"):
                    raise ValueError(
                        f"{path}, line {line}: more values than expected, and {text!r} could be "
                        "one number or two. Save the file without thousands separators, and with "
                        "a value for each column"
                    )


def _find_header(
    path: Path, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    for at, line in enumerate(lines[:20]):
        for delimiter in ",;\t":
            with contextlib.suppress(csv.Error):
                titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                names = ["_".join(re.findall(r"[^\s()]+", title.lower())) for title in titles]
                if set(required) <= set(names):
                    return at, delimiter, names
    raise ValueError(f"{path} needs a header line with the columns {', '.join(required)}")
