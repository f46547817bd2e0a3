"""The experts of a release, which share one stem, and their heads side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch

from dua.base.tensorfile import Arrays, Mismatch, prefixed, under
from dua.inference.heads import AVERAGED, LINEAR
from dua.networks.classifier.heads import Head
from dua.networks.classifier.model import Model
from dua.networks.classifier.stem import Stem
from dua.protocol.model_file import Knowledge, Tasks
from dua.protocol.release_file import all_classes


def row_owners(tasks: Tasks) -> list[int]:
    """For each class of each task in turn, its position among all classes."""
    position = {name: index for index, name in enumerate(all_classes(tasks.values()))}
    return [position[name] for classes in tasks.values() for name in classes]


@dataclass(frozen=True)
class Ensemble:
    """One expert for each task, in the order of learning."""

    experts: tuple[Model, ...]

    @property
    def stem(self) -> Stem:
        """The stem that all experts share."""
        return self.experts[0].stem

    @property
    def tasks(self) -> Tasks:
        """Each task's classes."""
        return self.experts[-1].tasks

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The classes of all tasks."""
        return all_classes(self.tasks.values())

    def stacked_head(self, config: int = AVERAGED) -> Head:
        """Each expert's outputs for the classes of its own task, in task order."""
        weights, biases = [], []
        for expert, classes in zip(self.experts, self.tasks.values(), strict=True):
            rows = [expert.classes.index(name) for name in classes]
            weights.append(expert.head.weight[rows])
            biases.append(expert.head.bias[rows])
        return Head.stacked(config, torch.cat(weights), torch.cat(biases), row_owners(self.tasks))

    def all_class_head(self) -> Head:
        """The best linear head at hand: the last expert's if it replayed all classes, else the stacked one."""
        last = self.experts[-1]
        if last.classes == self.classes:
            return Head.linear(last.head.weight, last.head.bias)
        stacked = self.stacked_head()
        return Head.linear(stacked.combine(stacked.weight.T).T, stacked.combine(stacked.bias[None])[0])

    def knowledge(self) -> tuple[Knowledge, ...]:
        """The part of a header that describes `arrays`."""
        return tuple(expert.knowledge() for expert in self.experts)

    def arrays(self) -> Arrays:
        """Every tensor but the stem's."""
        return {k: v for index, expert in enumerate(self.experts) for k, v in prefixed(index, expert.arrays()).items()}

    @classmethod
    def take(cls, stem: Stem, tasks: Tasks, knowledge: Sequence[Knowledge], arrays: Arrays) -> Self:
        """Take the experts of these tasks out of a file's arrays. Raises `Mismatch` if they are not as it says."""
        if len(knowledge) != len(tasks) or list(knowledge[-1].tasks.items()) != list(tasks.items()):
            raise Mismatch("its experts are not its tasks'")
        experts = []
        for index, (known, classes) in enumerate(zip(knowledge, tasks.values(), strict=True)):
            if known.head_config != LINEAR or not set(classes) <= set(known.classes):
                raise Mismatch(f"expert {index + 1} has no head for its task")
            own = {name: arrays.pop(f"{index}/{name}") for name in under(index, arrays)}
            experts.append(Model.from_file(stem, known, own))
        return cls(tuple(experts))
