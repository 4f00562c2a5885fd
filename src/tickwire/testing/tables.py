"""Reads a CSV file of numbers, gzipped or not."""

import csv
import gzip
import math
import zlib
from collections.abc import Sequence
from pathlib import Path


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
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, list[float]]:
    """The named columns. The header is the first line that has all of `required`."""
    lines = read_lines(path)
    start, delimiter, names = _find_header(path, lines, required)
    wanted = {name: names.index(name) for name in (*required, *optional) if name in names}
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise ValueError(f"{path} has two columns named {twice[0]}")
    columns: dict[str, list[float]] = {name: [] for name in wanted}
    rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    for number, row in enumerate(rows, start + 2):
        if not "".join(row).strip():
            continue
        if "".join(row[len(names) :]).strip():
            raise ValueError(f"{path}, line {number}: more values than the header has columns")
        for name, at in wanted.items():
            columns[name].append(read_number(row[at] if at < len(row) else "", name, path, number))
    if not columns[required[0]]:
        raise ValueError(f"{path} has no rows below its header")
    return columns


def read_number(text: str, name: str, path: Path, line: int) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError(
        f"{path}, line {line}: {name} must be a number such as 12.5, not {text[:40]!r}"
    )


def _find_header(
    path: Path, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    for at, line in enumerate(lines[:20]):
        for delimiter in ",;\t":
            names = [name.strip().strip('"').lower() for name in line.split(delimiter)]
            if set(required) <= set(names):
                return at, delimiter, names
    raise ValueError(f"{path} needs a header line with the columns {', '.join(required)}")
