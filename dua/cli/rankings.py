"""The two forms in which `dua predict` prints. Both write each picture as it comes."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import IO

from dua.device.predicting import Prediction, Ranking
from dua.device.spreadsheet import print_csv


def print_table(rankings: Iterator[Ranking], stream: IO[str]) -> None:
    """One row for each picture, with `label_2,confidence_2` and so on after the usual columns."""
    first = next(rankings)
    further = (f"{name}_{place}" for place in range(2, len(first.top) + 1) for name in ("label", "confidence"))
    rows = ((path, *chain(*top)) for path, top in chain([first], rankings))
    print_csv([*Prediction._fields, *further], rows, stream)


def print_json(rankings: Iterator[Ranking], stream: IO[str]) -> None:
    """An array with an object for each picture."""
    for index, (path, guesses) in enumerate(rankings):
        top = [{"label": label, "confidence": round(confidence, 6)} for label, confidence in guesses]
        stream.write((",\n" if index else "[\n") + json.dumps({"path": str(path), **top[0], "top": top}))
    stream.write("\n]\n")
