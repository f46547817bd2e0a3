"""Decode the data once, and divide it among tasks, users and unseen sets."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from dua.base import files
from dua.base.examples import save_parts
from dua.base.settings import Preprocessing
from dua.data.catalogue import Catalogue
from dua.data.sets.scenes import listed, read_folder, read_scenes
from dua.data.sets.starter import read_starter
from dua.data.split import Parts, Splitter, present_tasks
from dua.data.users import builtin_profiles
from dua.experiments.parameters import Params
from dua.pipeline import paths
from dua.pipeline.runner import run


def _catalogue(params: Params, scratch: Path) -> Catalogue:
    data = params.data
    if data.name == "numbers":
        from dua.data.sets.numbers import read_numbers  # SciPy

        return read_numbers(data.root, params.unseen, downloaded=data.root == paths.DOWNLOAD)
    if data.name == "scenes":
        return read_scenes(data.root, scratch)
    return read_folder(data.root, params.seed) if data.name == "folder" else read_starter()


def _own_folder(name: str, splitter: Splitter) -> Parts:
    content = files.read_json(paths.FOLDERS / name / "files.json")
    splitter.catalogue.notes.extend(content["notes"])
    if others := [label for label in content["classes"] if label not in splitter.classes]:
        splitter.catalogue.notes.append(f"{name}: left out classes that no task has: {', '.join(others)}")
    images = listed({label: list(map(Path, found)) for label, found in content["classes"].items()})
    return splitter.divide(name, images, from_web=content["web"])


def _divided(params: Params, splitter: Splitter) -> Iterator[tuple[Path, Parts]]:
    for task in splitter.tasks:
        yield paths.task_images(task), splitter.task(task)
    profiles = builtin_profiles(list(splitter.catalogue.sources)) | params.profiles
    for name in (*params.users, *params.unseen):
        if name in params.folders:
            yield paths.set_images(name), _own_folder(name, splitter)
        elif name in params.users:
            yield paths.set_images(name), splitter.user(name, profiles[name])
        else:
            yield paths.set_images(name), splitter.divide(name, splitter.catalogue.unseen[name])
    for name in params.held_out:
        yield paths.set_images(name), splitter.held_out()


def main(params: Params) -> None:
    stem, classes = params.stem.of(params.data.kind), list[str]()
    if params.earlier != paths.NO_RELEASE:
        classes = files.load_header(params.earlier / files.EXPERTS, "release")["classes"]
    with tempfile.TemporaryDirectory() as scratch:
        catalogue = _catalogue(params, Path(scratch))
        tasks = present_tasks(catalogue, params.tasks)
        known = tuple(dict.fromkeys(classes + [name for task in tasks.values() for name in task]))
        splitter = Splitter(
            catalogue, tasks, known, Preprocessing.of(stem.backbone, stem.size), params.split, params.seed
        )
        for path, parts in _divided(params, splitter):
            save_parts(path, parts)
    notes = [note.replace(scratch, "the archive") for note in catalogue.notes]
    files.write_json(paths.DATA_FACTS, {"title": catalogue.title, "notes": notes, "tasks": tasks})


if __name__ == "__main__":
    run(main)
