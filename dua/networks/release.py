"""The part of a release that devices receive: the stem and the experts."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import torch

from dua.base import files
from dua.base.errors import DuaError
from dua.base.settings import Importance
from dua.networks.classifier.heads import Head
from dua.networks.classifier.model import Model, Tasks
from dua.networks.classifier.stem import Stem


@dataclass(frozen=True)
class Release:
    experts: tuple[Model, ...]
    importance: Importance  # device and server must measure it alike

    @property
    def stem(self) -> Stem:
        return self.experts[0].stem

    @property
    def tasks(self) -> Tasks:
        return self.experts[-1].tasks

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for classes in self.tasks.values() for name in classes))

    def stacked_head(self, config: int = 1) -> Head:
        """Each expert's outputs for the classes of its own task, in task order."""
        weights, biases, owners = [], [], []
        for expert, classes in zip(self.experts, self.tasks.values(), strict=True):
            rows = [expert.classes.index(name) for name in classes]
            weights.append(expert.head.weight[rows])
            biases.append(expert.head.bias[rows])
            owners += [self.classes.index(name) for name in classes]
        return Head.stacked(config, torch.cat(weights), torch.cat(biases), owners)

    def all_class_head(self) -> Head:
        """The best linear head at hand: the last expert's if it replayed all classes, else the stacked one."""
        last = self.experts[-1]
        if last.classes == self.classes:
            return Head.linear(last.head.weight, last.head.bias)
        stacked = self.stacked_head()
        return Head.linear(stacked.combine(stacked.weight.T).T, stacked.combine(stacked.bias[None])[0])

    def _contents(self) -> tuple[files.Arrays, files.Row]:
        arrays = self.stem.arrays()
        for index, expert in enumerate(self.experts):
            arrays |= files.prefixed(str(index), expert.arrays())
        experts = [expert.header() for expert in self.experts]
        return arrays, {**self.stem.header(), "experts": experts, "importance": self.importance.model_dump()}

    @cached_property
    def fingerprint(self) -> str:
        arrays, header = self._contents()
        digest = hashlib.sha256(json.dumps(header).encode())
        for name in sorted(arrays):
            digest.update(arrays[name].tobytes())
        return digest.hexdigest()

    def save(self, folder: Path) -> None:
        arrays, header = self._contents()
        path = folder / files.EXPERTS
        files.save(path, "release", arrays, classes=self.classes, fingerprint=self.fingerprint, **header)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """`folder` is a release, or only its `device` part."""
        arrays, header = files.load(release_file(Path(folder)), "release")
        stem = Stem.from_file(arrays, header)
        experts = [Model.from_file(stem, files.under(str(i), arrays), h) for i, h in enumerate(header["experts"])]
        release = cls(tuple(experts), Importance.model_validate(header["importance"]))
        vars(release)["fingerprint"] = header["fingerprint"]  # as issued, whatever a later version would compute
        return release


def release_file(folder: Path) -> Path:
    for path in (folder / files.EXPERTS, folder / Path(files.EXPERTS).name, folder):
        if path.is_file():
            return path
    raise DuaError(f"{folder} is no release; give a study's models/release folder, or its device folder")
