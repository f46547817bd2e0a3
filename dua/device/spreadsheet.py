"""CSV in which users' names stay text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from dua.images.labels import FORMULA_MARKS


def cell(value: object) -> object:
    """The value as it should stand in a CSV file: a spreadsheet would run some texts as formulas."""
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str | Path) and str(value).lstrip().startswith(FORMULA_MARKS):
        return f"./{value}" if isinstance(value, Path) else f"'{value}"
    return value


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[object]], stream: IO[str]) -> None:
    """Write rows as they come. The columns' names follow the first row's arrival, so an error leaves no output."""
    plain, quoted = (csv.writer(stream, lineterminator="\n", quoting=q) for q in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    for index, row in enumerate(rows):
        if index == 0:
            plain.writerow(columns)
        writer = quoted if any("\r" in str(value) for value in row) else plain  # which would leave it bare
        writer.writerow(map(cell, row))
