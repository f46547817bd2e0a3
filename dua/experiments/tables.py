"""Results as pandas tables, and those as CSV files."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from dua.base.writing import write_bytes
from dua.device.spreadsheet import cell
from dua.experiments.counting import per_class
from dua.experiments.results import SetResults

_RATIOS = ("precision", "recall", "f1")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Users' names stay text, as in every CSV file that dua writes."""
    cells = table.map(cell)
    has_return = any("\r" in str(value) for value in cells.select_dtypes(exclude="number").to_numpy().flat)
    quoting = csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL  # which would leave it bare
    write_bytes(path, cells.to_csv(index=False, lineterminator="\n", quoting=quoting).encode())


def set_tables(results: SetResults) -> dict[str, pd.DataFrame]:
    """The thesis's tables for one user or set, by the names of their files."""
    classes, cells = [], []
    for table in results.tables:
        key = {"model": table.model, "setting": table.setting}
        counts = per_class(np.array(table.confusion))
        classes += [key | {"class": name} | dict(row) for name, row in zip(table.classes, counts, strict=True)]
        pairs = pd.MultiIndex.from_product([table.classes] * 2, names=["true", "predicted"]).to_frame(index=False)
        cells.append(pd.DataFrame(key | dict(pairs) | {"images": np.ravel(table.confusion)}))
    unseen = [
        {"task": row.task, "head": row.head, "class": row.name}
        | {f"{key}_before": value for key, value in row.before}
        | {f"{key}_after": value for key, value in row.after}
        | {f"{key}_change": getattr(row.after, key) - getattr(row.before, key) for key in _RATIOS}
        for row in results.unseen_tasks
    ]
    return {"per_class": pd.DataFrame(classes), "confusion": pd.concat(cells), "unseen_tasks": pd.DataFrame(unseen)}
