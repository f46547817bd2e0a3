"""Pictures that stay on disk, so that a collection need not fit in memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from dua.base.errors import DuaError
from dua.base.writing import replacing

MOST_IN_MEMORY = 2**24  # bytes; a smaller selection is an ordinary array


@dataclass(frozen=True)
class DiskRows:
    """A uint8 array that can be indexed along its first axis alone. `np.asarray` reads all of it.

    NumPy's memory map would copy every selection, and keep each page that it has read.
    """

    sources: tuple[Path | np.ndarray, ...]  # a file holds rows one after the other, and nothing else
    places: np.ndarray  # each row's source, and its number there
    row_shape: tuple[int, ...]
    dtype = np.dtype(np.uint8)

    @classmethod
    def of(cls, source: Path | np.ndarray, rows: np.ndarray, row_shape: Sequence[int]) -> Self:
        """These rows of one source."""
        return cls((source,), np.stack([np.zeros_like(rows), rows], 1), tuple(row_shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """As of an array."""
        return len(self), *self.row_shape

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return np.asarray(replace(self, places=self.places[index][None]))[0]
        chosen = replace(self, places=self.places[index])
        return chosen if math.prod(chosen.shape) > MOST_IN_MEMORY else np.asarray(chosen)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        array = np.empty(self.shape, np.uint8)
        for number in np.unique(self.places[:, 0]):
            source, (wanted,) = self.sources[number], np.nonzero(self.places[:, 0] == number)
            if isinstance(source, np.ndarray):
                array[wanted] = source[self.places[wanted, 1]]
                continue
            with source.open("rb") as file:
                for index in wanted:
                    file.seek(self.places[index, 1] * array[index].size)
                    if file.readinto(array[index].data) != array[index].size:
                        raise DuaError(f"{source} is cut short; run `dvc repro` again")
        return array

    def save(self, path: Path) -> None:
        """Write these rows as a source."""
        with replacing(path) as partial, partial.open("wb") as file:
            file.writelines(row.data for row in self)


def concatenated(parts: Sequence[Any]) -> Any:
    """Like `np.concatenate`, but what is on disk stays there."""
    if not any(isinstance(part, DiskRows) for part in parts):
        return np.concatenate(parts)
    sources, places = list[Path | np.ndarray](), []
    for part in parts:
        rows = part if isinstance(part, DiskRows) else DiskRows.of(part, np.arange(len(part)), part.shape[1:])
        places.append(rows.places + np.array([len(sources), 0]))
        sources += rows.sources
    return DiskRows(tuple(sources), np.concatenate(places), parts[0].shape[1:])
