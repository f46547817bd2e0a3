"""Refuse parameters that cannot work together, before any other stage runs."""

from collections import Counter
from collections.abc import Iterator

from dua.base import files
from dua.base.errors import DuaError, listing
from dua.data.catalogue import DIGITS
from dua.data.categories import CATEGORIES
from dua.data.users import CORRUPTION_NAMES, builtin_profiles
from dua.experiments.parameters import Params
from dua.pipeline import paths
from dua.pipeline.runner import run

_SOURCES = {
    "starter": ("rendered", "mnist"),
    "numbers": ("svhn", "mnist"),
    "scenes": ("scenes",),
    "folder": ("folder",),
}
_UNSEEN = {"starter": ("optdigits",), "numbers": ("optdigits", "emnist", "qmnist")}
_CLASSES = {"starter": DIGITS, "numbers": DIGITS, "scenes": CATEGORIES}


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(name.lower() for name in names).items() if count > 1]


def _task_faults(params: Params) -> Iterator[str]:
    before, known = paths.START, _CLASSES.get(params.data.name)
    for name in _repeated([paths.START, *(task.name for task in params.tasks)]):
        yield f"tasks: the name {name} is taken; rename that task"
    for task in params.tasks:
        if task.after != before:
            yield f"tasks: {task.name} has `after: {task.after}` but follows {before}; write `after: {before}`"
        if known and (lacking := [name for name in task.classes if name not in known]):
            yield f"tasks: {task.name} names {listing(lacking)}, which data={params.data.name} lacks; take them out"
        before = task.name
    if params.earlier == paths.NO_RELEASE and len({name for task in params.tasks for name in task.classes}) < 2:
        yield "tasks: a classifier needs at least two classes"
    for name in (name for task in params.unseen_tasks for name in task if known and name not in known):
        yield f"unseen_tasks: data={params.data.name} has no class {name}"


def _set_faults(params: Params) -> Iterator[str]:
    sources = _SOURCES[params.data.name]
    for name in _repeated([*params.users, *params.unseen, *params.held_out]):
        yield f"{name} stands twice among users, unseen and held_out; give each its own name"
    users = builtin_profiles(sources) | params.profiles
    for name in (name for name in params.users if name not in params.folders):
        if name not in users:
            yield f"users: {name} is not in `profiles` or `folders`, nor one of {listing(users, 30)}"
        elif users[name].source not in (None, *sources):
            yield f"profiles.{name}.source: this data has only {listing(sources)}"
        elif users[name].corruption not in (None, *CORRUPTION_NAMES):
            yield f"profiles.{name}.corruption: choose from {listing(CORRUPTION_NAMES)}"
        elif name.startswith("category") and name not in params.profiles and params.data.kind == "digits":
            yield f"users: {name} (prior=category) is for photographs; for digits take fan1 to fan5"
    offered = [*_UNSEEN.get(params.data.name, ()), *params.folders]
    for name in (name for name in params.unseen if name not in offered):
        yield (
            f"unseen: data={params.data.name} has no set {name}; choose from [{listing(offered)}], "
            f"or set folders.{name} to a folder or to a manifest from `dua scrape`"
        )


def _place_faults(params: Params) -> Iterator[str]:
    given = {"data.root": params.data.root, "earlier": params.earlier}
    for name, path in (given | {f"folders.{name}": path for name, path in params.folders.items()}).items():
        if path not in (paths.DOWNLOAD, paths.NO_RELEASE) and not path.exists():
            yield f"{name}: {path} does not exist; give an absolute path, which also works under --temp and --queue"
    if params.data.name == "folder" and params.data.root == paths.DOWNLOAD:
        yield "data.root: give the folder that holds your images"
    if params.data.name == "starter" and params.data.root != paths.DOWNLOAD:
        yield "data.root: the starter data reads no folder; add -S data=numbers or -S data=scenes"


def _recipe_faults(params: Params) -> Iterator[str]:
    kind, stem = params.data.kind, params.stem.of(params.data.kind)
    if params.data.name != "folder" and (kind == "photos") != (params.data.name == "scenes"):
        yield f"data.kind: data={params.data.name} holds no {kind}"
    if (stem.backbone in ("pixels", "patches")) != (kind == "digits"):
        yield f"stem.{kind}.backbone: digits take pixels or patches, and photographs a timm model"
    if params.memory.keep == "statistics" and stem.cut != "output":
        yield f"memory.keep=statistics needs stem.{kind}.cut=output; to train the backbone, set memory.keep=features"
    if params.earlier != paths.NO_RELEASE and params.memory.keep != "statistics":
        yield "earlier: continuing a release needs memory.keep=statistics, since its images are gone"
    if params.adapt.method.startswith("adabn") and (kind == "digits" or stem.cut == "output"):
        yield f"adapt.method: {params.adapt.method} needs batch norm in the trunk, as with a ResNet cut at its input"


def faults(params: Params) -> list[str]:
    return [fault for find in (_task_faults, _set_faults, _place_faults, _recipe_faults) for fault in find(params)]


def main(params: Params) -> None:
    if found := faults(params):
        raise DuaError(found[0] + (f" ({len(found) - 1} more to follow)" if found[1:] else ""))
    # DVC needs every dependency to exist, so "no release" and "no folders" are places too.
    for marker in (paths.NO_RELEASE, paths.FOLDERS / ".checked"):
        files.write_text(marker, "The parameters passed their check.\n")


if __name__ == "__main__":
    run(main)
