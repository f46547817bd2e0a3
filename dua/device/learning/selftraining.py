"""Let a pile's pictures correct each other: a ridge regression from their directions to their likely labels."""

import numpy as np

from dua.base.rows import UNLABELLED

_GUESS_NOISE, _LABEL_NOISE = 3.0, 0.75  # the ridge's penalty for a guessed label, and for a taught one


class Ridge:
    """weight = (I + U' P U)^-1 U' P Y, for directions U, centred targets Y, and each picture's precision in P."""

    def __init__(self, directions: np.ndarray, labels: np.ndarray) -> None:
        precision = np.where(labels == UNLABELLED, 1 / _GUESS_NOISE, 1 / _LABEL_NOISE).astype(np.float32)
        weighted = directions.T * precision
        self.directions = directions
        self.solver = np.linalg.inv(weighted @ directions + np.eye(len(weighted), dtype=np.float32)) @ weighted
        self.leverage = (directions * self.solver.T).sum(1, keepdims=True)

    def fit(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight, and what it would give each picture if that picture had been left out: (u w - h y) / (1 - h).

        With its own guess left in, a picture would only confirm its mistake.
        """
        targets = chances - chances.mean(0)
        weight = self.solver @ targets
        return weight, (self.directions @ weight - self.leverage * targets) / (1 - self.leverage)
