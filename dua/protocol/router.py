"""Tells from the frozen backbone's features which task an image belongs to."""

from typing import NamedTuple

import numpy as np

from dua.protocol.model_file import Tasks


class Router(NamedTuple):
    """A linear discriminant with one row for each class of each task, in the tasks' order."""

    weight: np.ndarray
    bias: np.ndarray

    def best_rows(self, features: np.ndarray) -> np.ndarray:
        """Each image's row with the best score. NaN features get a row too."""
        with np.errstate(all="ignore"):
            return (features @ self.weight.T + self.bias).argmax(1)

    def route(self, features: np.ndarray, tasks: Tasks) -> np.ndarray:
        """For each image, the position of the task that owns its best row."""
        owners = np.repeat(np.arange(len(tasks)), [len(classes) for classes in tasks.values()])
        return owners[self.best_rows(features)]
