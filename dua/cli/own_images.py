"""The parameters of a study on one's own images."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from dua.base.errors import DuaError, listing, log, one_line
from dua.data.catalogue import LEAST_IMAGES, Files
from dua.data.collection import read_collection
from dua.images.decode import decode
from dua.images.layout import TEST, TRAIN, VALIDATION, check_distinct
from dua.pipeline.paths import START
from dua.protocol.architecture import StemSettings

Yaml = dict[str, Any]
_MOST_DIGIT_TASKS = 5
_PATCH, _SMALLEST_SIZE, _LARGEST_SIZE, _MEASURED_IMAGES = 14, 70, 224, 15  # DINOv2 takes whole patches
# A specialist needs well over a hundred steps, so a small collection is passed over more often.
_IMAGES_TIMES_EPOCHS, _MOST_EPOCHS = 8000, 10
_EVERYONE, _HELD_BACK = "everyone", "held_back"
_YAML_WORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def as_text(name: str) -> str:
    """A class name that YAML 1.1, YAML 1.2 and Hydra all keep as it is. The schema drops the slashes."""
    if re.fullmatch(r"[^\W\d_][\w .-]*", name) and name.lower() not in _YAML_WORDS:
        return name
    return name.replace("${", "$/{") + "/"


def describe(params: Yaml, folders: Sequence[Path], earlier: Path | None, digits: bool) -> Yaml:
    """`params` with the data, tasks and users of these collections. Paths are absolute, for --temp and --queue."""
    places = [folder.resolve() for folder in folders]
    for place, count in Counter(places).items():
        if "${" in str(place):
            raise DuaError(f"DVC would read the ${{ in {place} as a variable; rename that folder")
        if count > 1 or any(place in other.parents for other in places):
            raise DuaError(f"the images in {place} are given twice; give each collection once")
    collections = [_usable_classes(folder, least=1 if earlier or len(folders) > 1 else 2) for folder in folders]
    if not earlier and len({name for classes in collections for name in classes}) < 2:
        raise DuaError("a classifier needs at least two classes; each needs its own subfolder")

    kind, taken, known = "digits" if digits else "photos", set[str](), list[str]()
    if earlier:
        from dua.server.holdings import load_continuable  # PyTorch

        release = load_continuable(earlier)[0].device
        architecture, taken, known = release.stem.architecture, set(release.tasks), list(release.classes)
        kind = "photos" if architecture.is_for_photos else "digits"
        params["stem"][kind] = architecture.model_dump(mode="json", include=set(StemSettings.model_fields))
        params["earlier"] = "earlier"
    elif not digits:
        params["stem"]["photos"]["size"] = max(map(_suited_size, collections))
    smallest = min(sum(map(len, classes.values())) for classes in collections)
    wanted = min(_MOST_EPOCHS, math.ceil(_IMAGES_TIMES_EPOCHS / smallest))
    params["specialist"]["epochs"] = max(params["specialist"]["epochs"], wanted)
    located = [
        (name, str(folder / name)) for folder, classes in zip(folders, collections, strict=True) for name in classes
    ]
    check_distinct([*((name, f"{earlier}: {name}") for name in known), *located])
    counts = Counter([*known, *(name for classes in collections for name in classes)])
    if shared := [name for name, count in counts.items() if count > 1]:
        log.info("a class of the same name in two collections is one class: %s", one_line(listing(shared)))

    if len(places) == 1:
        tasks = _tasks_of_one(list(collections[0]), kind, taken)
        params |= {"data": {"name": "folder", "kind": kind, "root": str(places[0])}, "users": [_EVERYONE, "fan1"]}
    else:
        names = _task_names(places, taken)
        tasks = [
            {"name": n, "source": n, "classes": list(classes)} for n, classes in zip(names, collections, strict=True)
        ]
        params["data"] |= {"name": "collections", "kind": kind}
        params |= {"folders": dict(zip(names, map(str, places), strict=True)), "users": [*names, _EVERYONE]}
    afters = [START, *(task["name"] for task in tasks)]
    params["tasks"] = [
        task | {"after": after, "classes": list(map(as_text, task["classes"]))}
        for task, after in zip(tasks, afters, strict=False)
    ]
    return params | {"unseen": [], "held_out": [_HELD_BACK], "unseen_tasks": []}


def _usable_classes(folder: Path, least: int) -> Mapping[str, Sequence[Path]]:
    parts = read_collection(folder)
    if len(parts) > 1:
        held = TEST if TEST in parts else VALIDATION
        log.info("%s keeps its split: users and scores get the part `%s`", one_line(folder), held)
    found = parts[TRAIN]
    for name, paths in found.items():
        if len(paths) < LEAST_IMAGES:
            log.warning(
                "left out class %s: too small to split, with %d of %d images", one_line(name), len(paths), LEAST_IMAGES
            )
    usable = {name: paths for name, paths in found.items() if len(paths) >= LEAST_IMAGES}
    if len(usable) < least:
        raise DuaError(
            f"{folder} has too few classes with at least {LEAST_IMAGES} images; each needs its own subfolder"
        )
    return usable


def _suited_size(classes: Files) -> int:
    """About twice the images' own size. More would add time and no detail, and leave a specialist fewer steps."""
    paths, sides = [path for paths in classes.values() for path in paths], []
    for path in paths[:: max(1, len(paths) // _MEASURED_IMAGES)]:
        try:
            sides.append(min(decode(path, _LARGEST_SIZE).size))
        except DuaError:  # the pipeline names such files
            continue
    return min(_LARGEST_SIZE, max(_SMALLEST_SIZE, _PATCH * round(2 * median(sides or [_LARGEST_SIZE]) / _PATCH)))


def _tasks_of_one(classes: list[str], kind: str, taken: set[str]) -> list[Yaml]:
    """Photographs stay one task, since a specialist never learns to tell its classes from another task's."""
    count = 1 if kind == "photos" else max(1, min(_MOST_DIGIT_TASKS, len(classes) // 2))
    names = [name for number in range(len(taken) + count) if (name := f"task{number + 1}") not in taken]
    ends = [index * len(classes) // count for index in range(count + 1)]
    return [{"name": names[index], "classes": classes[ends[index] : ends[index + 1]]} for index in range(count)]


def _task_names(places: Sequence[Path], taken: set[str]) -> list[str]:
    """The folders' names, as far as they are safe in paths, commands and YAML, and differ from each other."""
    used, names = {name.lower() for name in (*taken, START, _EVERYONE, _HELD_BACK, *_YAML_WORDS)}, []
    for place in places:
        plain = (
            unicodedata.normalize("NFKD", place.stem if place.is_file() else place.name)
            .encode("ascii", "ignore")
            .decode()
        )
        start = re.sub(r"\W+", "_", plain).strip("_")[:40]
        name = start = start if start[:1].isalpha() else f"task{start}"
        for number in range(2, len(used) + 3):
            if name.lower() not in used:
                break
            name = f"{start}_{number}"
        used.add(name.lower())
        names.append(name)
    return names
