"""The thesis's Numbers experiment as plain PyTorch: training, two users' MAS importance, and their merges.

Usage: python -m benchmarks.plain_thesis ROOT IMAGES_PER_TASK
"""

import copy
import gzip
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils.data import ConcatDataset, DataLoader, Dataset, Subset, random_split
from torchvision import datasets, transforms

TASKS = [(0, 1), (2, 3), (4, 5), (6, 7), (8, 9)]


class AnySVHN(datasets.SVHN):
    def _check_integrity(self) -> bool:
        return True  # as the pipeline does, accept files that are not the official ones


def load(root: Path, scratch: Path, train: bool) -> list[Any]:
    (scratch / "MNIST/raw").mkdir(parents=True, exist_ok=True)
    for path in (root / "MNIST/raw").glob("*.gz"):
        (scratch / "MNIST/raw" / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    colour = transforms.Compose([transforms.CenterCrop(28), transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])
    grey = transforms.Compose([transforms.Grayscale(3), transforms.ToTensor(), transforms.Normalize(0.1307, 0.3081)])
    return [AnySVHN(root / "SVHN", "train" if train else "test", colour), datasets.MNIST(scratch, train, grey)]


def of_task(dataset: Any, task: tuple[int, int], most: int | None = None) -> Dataset:
    labels = torch.as_tensor(dataset.labels if hasattr(dataset, "labels") else dataset.targets)
    members = torch.isin(labels, torch.tensor(task)).nonzero()[:, 0]
    return Subset(dataset, members[torch.randperm(len(members))[:most]].tolist())


def train_task(model: nn.Sequential, data: Dataset, first_class: int, penalty: float) -> None:
    train, validation = random_split(data, [0.8, 0.2])
    optimiser, best, best_hits = torch.optim.SGD(model.parameters(), 0.001, 0.9), model.state_dict(), -1
    start = [parameter.detach().clone() for parameter in model.parameters()]
    for _ in range(10):
        for images, labels in DataLoader(train, 20, shuffle=True):
            loss = nn.functional.cross_entropy(model(images), labels - first_class)
            if penalty:
                loss += penalty * sum((p - s).square().sum() for p, s in zip(model.parameters(), start, strict=True))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():
            hits = sum(int((model(x).argmax(1) == y - first_class).sum()) for x, y in DataLoader(validation, 20))
        if hits > best_hits:
            best, best_hits = copy.deepcopy(model.state_dict()), hits
    model.load_state_dict(best)


def importance(model: nn.Sequential, data: Dataset) -> list[torch.Tensor]:
    omega = [torch.zeros_like(parameter) for parameter in model[0].parameters()]
    pile, _ = random_split(data, [0.5, 0.5])
    for images, _ in DataLoader(pile, 20):
        model.zero_grad()
        model(images).square().sum().backward()
        for total, parameter in zip(omega, model[0].parameters(), strict=True):
            assert parameter.grad is not None
            total += parameter.grad.abs() / len(pile)
    return omega


def main(root: Path, per_task: int, scratch: Path) -> None:
    sources, experts = load(root, scratch, train=True), []
    trunk = nn.Sequential(nn.Flatten(), nn.Linear(2352, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU())
    for index, task in enumerate(TASKS):
        trunk = copy.deepcopy(trunk)
        experts.append(nn.Sequential(trunk, nn.Linear(100, 2)))
        train_task(experts[-1], ConcatDataset([of_task(s, task, per_task) for s in sources]), task[0], float(index > 1))
    for user, images in enumerate(load(root, scratch, train=False)):
        omegas = [importance(expert, of_task(images, task)) for expert, task in zip(experts, TASKS, strict=True)]
        merged = []
        for index, weights in enumerate(zip(*(expert[0].parameters() for expert in experts), strict=True)):
            omega = torch.stack([each[index] for each in omegas]) + 1e-30
            merged.append((omega * torch.stack(weights)).sum(0) / omega.sum(0))
        torch.save(merged, scratch / f"{user}.pt")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), int(sys.argv[2]), Path(folder))
