"""The reader of `data=mixed`, on tiny made-up sets in torchvision's layout."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from dua.base.errors import DuaError
from dua.data.catalogue import Reading
from dua.data.sets import mixed
from dua.data.split import Splitter, Splitting, present_tasks
from dua.data.tasks import Task
from dua.protocol.architecture import Preprocessing
from tests.support import photograph, preset, save


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, seeds = tmp_path_factory.mktemp("mixed"), iter(range(10_000))

    def picture(name):
        return save(photograph(next(seeds), (16, 16)), root / name).name

    (root / "SVHN").mkdir()
    for part in ("train", "test"):
        pixels = np.random.default_rng(len(part)).integers(0, 256, (32, 32, 3, 60), np.uint8)
        savemat(root / f"SVHN/{part}_32x32.mat", {"X": pixels, "y": np.arange(60)[:, None] % 10 + 1})
    table, lists = ["Filename;ClassId"], {"train": [], "test": []}
    for label, index in np.ndindex(2, 40):
        picture(f"gtsrb/GTSRB/Training/{label:05}/{index // 4:05}_{index % 4:05}.ppm")
        table.append(f"{picture(f'gtsrb/GTSRB/Final_Test/Images/{label}{index:04}.ppm')};{label}")
        picture(f"eurosat/2750/{('Forest', 'River')[label]}/{index}.jpg")
        texture = ("dotted", "woven")[label]
        lists["train" if index % 2 else "test"].append(f"{texture}/{picture(f'dtd/dtd/images/{texture}/{index}.jpg')}")
    (root / "gtsrb/GT-final_test.csv").write_text("\n".join(table))
    (root / "dtd/dtd/labels").mkdir()
    for part, lines in lists.items():
        (root / f"dtd/dtd/labels/{part}1.txt").write_text("\n".join(lines))
    return root


def splitter_of(root, seed=0):
    catalogue = mixed.read_mixed(Reading(root, root, seed))
    tasks = present_tasks(catalogue, [Task(**task) for task in preset("tasks", "unlike")["tasks"]])
    classes, settings = (
        tuple(c for task in tasks.values() for c in task.classes),
        Splitting(per_task=None, validation=0.2),
    )
    return Splitter(
        catalogue,
        tasks,
        classes,
        Preprocessing(style="photos", size=14),
        settings,
        seed,
        Path(tempfile.mkdtemp(dir=root)),
    )


def test_each_set_is_a_task_and_users_hold_one_two_or_all(root):
    splitter = splitter_of(root)
    assert {name: len(task.classes) for name, task in splitter.tasks.items()} == {
        "svhn": 10,
        "gtsrb": 2,
        "eurosat": 2,
        "dtd": 2,
    }
    assert "unofficial" in splitter.catalogue.title
    held = {}
    for name in preset("data", "mixed")["users"]:
        parts = splitter.user(name, mixed.DATA_SET.profiles[name])
        held[name] = sum(bool(len(parts["score"].among(task.classes))) for task in splitter.tasks.values())
    assert (list(held.values()), len(parts["pile"])) == ([1, 1, 1, 1, 2, 2, 4, 1], 5)


@pytest.mark.parametrize("seed", range(3))
def test_frames_of_one_track_stay_on_one_side_of_every_split(root, seed, monkeypatch):
    monkeypatch.setattr(mixed, "_MOST_TRAINING", 64)
    splitter = splitter_of(root, seed)
    task, user = splitter.task("gtsrb"), splitter.user("gtsrb", mixed.DATA_SET.profiles["gtsrb"])
    judged = task["train"].held_back(0.2, seed)
    sides = [
        set(side.groups) for side in (task["train"][judged], task["train"][~judged], task["validation"], user["pile"])
    ]
    assert all(sides)
    assert sum(map(len, sides)) == len(set.union(*sides)) == 20
    assert set(user["score"].groups) == {-1}  # the official test frames


def test_a_missing_set_is_named(root, tmp_path):
    shutil.copytree(root, tmp_path / "some", ignore=shutil.ignore_patterns("eurosat"))
    with pytest.raises(DuaError, match="eurosat is missing"):
        splitter_of(tmp_path / "some")


def test_a_download_that_breaks_off_is_not_kept_and_the_next_run_recovers(root, tmp_path, monkeypatch):
    fetched = []

    def imitation(name):
        def fetch(place, *_, download):
            fetched.append(name)
            shutil.copytree(root / name, place / name, dirs_exist_ok=True)
            if fetched.count("eurosat") == 1:
                raise ConnectionResetError("reset")

        return fetch

    with monkeypatch.context() as patch:
        patch.setattr("dua.data.download.fetch_all", lambda _, to, __: shutil.copytree(root / "SVHN", to / "SVHN"))
        for name in ("GTSRB", "EuroSAT", "DTD"):
            patch.setattr(f"torchvision.datasets.{name}", imitation(name.lower()))
        with pytest.raises(DuaError, match="could not download eurosat"):
            mixed.download(tmp_path / "first", tmp_path / "kept", [])
        assert [path.name for path in (tmp_path / "kept").iterdir()] == ["gtsrb"]
        mixed.download(tmp_path / "second", tmp_path / "kept", [])
    assert fetched == ["gtsrb", "gtsrb", "eurosat", "eurosat", "dtd"]
    assert len(splitter_of(tmp_path / "second").classes) == 16
