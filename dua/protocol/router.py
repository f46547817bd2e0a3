"""Tells from the frozen backbone's features which task an image belongs to."""

from typing import NamedTuple

import numpy as np

from dua.protocol.model_file import Tasks


class Router(NamedTuple):
    """A linear discriminant with one row for each class of each task, in the tasks' order."""

    weight: np.ndarray
    bias: np.ndarray
    means: np.ndarray
    reach: np.ndarray  # an image further than this from the row's mean is of no task

    def best_rows(self, features: np.ndarray) -> np.ndarray:
        """Each image's row with the best score. NaN features get a row too."""
        with np.errstate(all="ignore"):
            return (features @ self.weight.T + self.bias).argmax(1)

    def route(self, features: np.ndarray, tasks: Tasks) -> np.ndarray:
        """For each image, the position of the task that owns its best row."""
        return _owners(tasks)[self.best_rows(features)]

    def place(self, features: np.ndarray, tasks: Tasks) -> np.ndarray:
        """Like `route`, but an image out of its row's reach gets the position after the last task's."""
        rows = self.best_rows(features)
        with np.errstate(all="ignore"):
            near = np.linalg.norm(features - self.means[rows], axis=1) <= self.reach[rows]
        return np.where(near, _owners(tasks)[rows], len(tasks))


def _owners(tasks: Tasks) -> np.ndarray:
    return np.repeat(np.arange(len(tasks)), [len(classes) for classes in tasks.values()])
