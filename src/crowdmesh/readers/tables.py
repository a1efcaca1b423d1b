"""CSV files of numbers, as people type them and spreadsheets save them."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.readers.documents import read_text, reading, usable
from crowdmesh.readers.names import plain

_TOTALS = {"total", "totals", "subtotal", "grandtotal", "average"}
_LEAST_SUMMED = 6
"""Fewer numbers add up by chance: the last corner of a rectangle at the origin is the sum of the others."""


@dataclass(frozen=True)
class Table:
    path: Path
    lines: list[int]
    """The file's line for each row."""
    columns: dict[str, list[str]]
    """By their `plain` names."""

    def text(self, *names: str) -> list[str] | None:
        """The first of these columns that the file has."""
        return next((self.columns[name] for name in names if name in self.columns), None)

    def numbers(self, *names: str) -> Floats:
        """(rows, len(names))"""
        values = np.array([[*map(_number, self.columns[name])] for name in names]).T
        for row, column in np.argwhere(~usable(values))[:1]:
            cell = self.columns[name := names[column]][row]
            advice = "; write it with a decimal point and no other separator" if "," in cell else ""
            raise InputError(self.path, f"line {self.lines[row]}: {name} is {cell!r}, not a number{advice}")
        summed = values[:-1].any(axis=1).sum() * len(names)
        if summed >= _LEAST_SUMMED and np.allclose(values[:-1].sum(axis=0), values[-1], rtol=1e-3):
            cause = "is the sum of the lines above; delete it if it holds totals, or else make it the first row"
            raise InputError(self.path, f"line {self.lines[-1]} {cause}")
        return values


def read_table(path: Path, needed: Sequence[str], optional: Sequence[str], most_rows: int) -> Table:
    """The rows under the first line that names the `needed` columns. A file of bare numbers has them in order."""
    text = read_text(path)
    with reading(path, "CSV", csv.Error):
        delimiter = max(
            ",;\t", key=lambda mark: sum(mark in line for line in text[:4096].splitlines()) + (mark != ",") / 2
        )
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        rows: list[tuple[int, list[str]]] = []
        header: list[str] = []
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not header and set(needed) <= set(names := [_column_name(cell) for cell in cells]):
                header, rows = names, []
            elif any(cells) and not cells[0].startswith("# "):
                rows.append((reader.line_num, cells))
            if len(rows) > most_rows:
                raise InputError(path, f"has more than the limit of {most_rows:,} rows")
    if not header:
        first = rows[0][1] if rows else []
        header = [*needed, *optional][: len(first)]
        if len(header) < len(needed) or any(cell[:1].isalpha() for cell in first):
            raise InputError(path, f"needs a line that names the columns {','.join(needed)}")
    for name in (*needed, *optional):
        if header.count(name) > 1:
            raise InputError(path, f"has two columns called {name}")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(path, f"line {line} has more cells than the columns {','.join(header)}")
        if any(cell[:1].isalpha() and plain(cell) in _TOTALS for cell in cells):
            raise InputError(path, f"line {line} is a row of totals, not data; delete it")
    padded = [[*cells, *[""] * len(header)] for _, cells in rows]
    return Table(path, [line for line, _ in rows], {name: [row[i] for row in padded] for i, name in enumerate(header)})


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _column_name(cell: str) -> str:
    """Without the units and the prefix that our own `people.csv` has."""
    return plain(cell).removeprefix("box").removesuffix("px").removesuffix("m")
