"""Reads a CSV file of numbers, gzipped or not."""

import contextlib
import csv
import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path

from tickwire.testing.decimals import CsvCell, NumberReader, is_number

_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}(\.\d+)?")


def read_lines(path: Path) -> list[str]:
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
    lines = read_lines(path)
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
    numeric = (at for at in others if all(is_number(c.text or "0") for c in column(at)))
    cells = chain.from_iterable(map(column, chain(wanted.values(), numeric)))
    numbers = NumberReader(path, cells, point_is_usual=delimiter == ",")
    return {name: [*map(numbers.read, column(at))] for name, at in wanted.items()}


def read_column(path: Path, name: str) -> list[float]:
    """Of a file that has one number a line, and no header."""
    cells = [CsvCell(at, name, line) for at, line in enumerate(read_lines(path), 1) if line.strip()]
    return [*map(NumberReader(path, cells).read, cells)]


def _read_rows(path: Path, lines: list[str], start: int, delimiter: str) -> dict[int, list[str]]:
    """Those that are not blank, by the number of their line."""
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
