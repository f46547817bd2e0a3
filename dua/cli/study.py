"""`dua init`: a study is a git repository with its own copy of the pipeline and of the library."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from dua.base import files
from dua.base.errors import DuaError, listing, log, one_line
from dua.data.sets.scenes import LEAST_IMAGES
from dua.images.walking import find_classes

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the pipeline inside the package; a checkout has it beside.
_PIPELINE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent
_COPIED = ("dvc.yaml", "params.yaml", "presets", "stages", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore")
_OURS = (
    *(Path(name).parts[0] for name in _COPIED),
    "dua",
    ".git",
    "dvc.lock",
    "data",
    "models",
    "metrics",
    "earlier",
    "earlier.dvc",
)
_MOST_TASKS, _PHOTO_SIZE = 5, 224
_YAML_WORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def init_study(folder: Path, images: Path | None = None, earlier: Path | None = None, digits: bool = False) -> None:
    if folder.exists() and not folder.is_dir():
        raise DuaError(f"{folder} is a file; name a new folder")
    if taken := [name for name in dict.fromkeys(_OURS) if os.path.lexists(folder / name)]:
        raise DuaError(f"{folder} already holds {listing(taken)}, and init never overwrites; name a new folder")
    if images is None and (earlier or digits):
        raise DuaError("--from and --digits need --images")
    if images and folder.resolve().is_relative_to(images.resolve()):
        raise DuaError(f"the study cannot lie inside {images}; name a folder beside it")
    params = yaml.safe_load((_PIPELINE / "params.yaml").read_bytes())
    if images:
        _describe_images(params, images, earlier, digits)
    is_new = not folder.exists()
    try:
        _write(folder, params if images else None, earlier)
    except BaseException:
        for path in [folder] if is_new else [folder / name for name in _OURS]:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        raise


def as_text(name: str) -> str:
    """A class name that YAML 1.1, YAML 1.2 and Hydra all keep as it is. The schema drops the slashes."""
    if re.fullmatch(r"[^\W\d_][\w .-]*", name) and name.lower() not in _YAML_WORDS:
        return name
    return name.replace("${", "$/{") + "/"


def _describe_images(params: dict[str, Any], images: Path, earlier: Path | None, digits: bool) -> None:
    counts = {name: len(paths) for name, paths in find_classes(images).items()}
    classes = [name for name, count in counts.items() if count >= LEAST_IMAGES]
    for name in (name for name in counts if name not in classes):
        log.warning(
            "left out class %s: too small to split, with %d of %d images", one_line(name), counts[name], LEAST_IMAGES
        )
    if len(classes) < (1 if earlier else 2):
        raise DuaError(
            f"{images} has too few classes with at least {LEAST_IMAGES} images; each needs its own subfolder"
        )
    if "${" in str(images.resolve()):
        raise DuaError(f"DVC would read the ${{ in {images} as a variable; rename that folder")

    kind, taken = "digits" if digits else "photos", set[str]()
    params["stem"]["photos"]["size"] = _PHOTO_SIZE
    if earlier:
        header = _continuable(earlier)
        kind, taken = (
            "photos" if header["preprocessing"]["style"] == "photos" else "digits",
            set(header["experts"][-1]["tasks"]),
        )
        params["stem"][kind], params["earlier"] = header["architecture"], "earlier"
    count = max(1, min(_MOST_TASKS, len(classes) // 2))
    names = [name for number in range(len(taken) + count) if (name := f"task{number + 1}") not in taken]
    params["tasks"] = [
        {
            "name": names[index],
            "after": names[index - 1] if index else "stem",
            "classes": [
                as_text(name) for name in classes[index * len(classes) // count : (index + 1) * len(classes) // count]
            ],
        }
        for index in range(count)
    ]
    params["data"] = {"name": "folder", "kind": kind, "root": str(images.resolve())}  # absolute, for --temp and --queue
    params |= {"users": ["everyone", "fan1"], "unseen": [], "held_out": [], "unseen_tasks": []}


def _continuable(release: Path) -> files.Row:
    if not (release / files.EXPERTS).is_file() or not (release / files.SERVER_IMPORTANCE).is_file():
        raise DuaError(f"{release} is no whole release; give a study's models/release folder")
    if not files.load_header(release / files.SERVER_IMPORTANCE, "importance")["statistics"]:
        raise DuaError(f"{release} has no class statistics, so it cannot be continued; it needs recipe=default")
    files.load_header(release / files.STATISTICS, "statistics")
    return files.load_header(release / files.EXPERTS, "release")


def _write(folder: Path, params: dict[str, Any] | None, earlier: Path | None) -> None:
    def run(*command: str, check: bool = True) -> bool:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if check and done.returncode:
            raise DuaError(f"`{' '.join(command[:4])}` failed in {folder}: {done.stderr.strip()}")
        return not done.returncode

    (folder / ".dvc").mkdir(parents=True)
    ignored = shutil.ignore_patterns("__pycache__", "template")
    for source, name in [*((_PIPELINE / name, name) for name in _COPIED), (_PACKAGE, "dua")]:
        shutil.copytree(source, folder / name, ignore=ignored) if source.is_dir() else shutil.copyfile(
            source, folder / name
        )
    if params:
        files.write_text(folder / "params.yaml", yaml.safe_dump(params, sort_keys=False, allow_unicode=True))
    run("git", "init", "--quiet")
    if earlier:
        shutil.copytree(earlier, folder / "earlier", copy_function=shutil.copyfile)
        run(sys.executable, "-m", "dvc", "add", "earlier")
    for key, value in (("user.name", "dua"), ("user.email", "dua@localhost")):  # `dvc exp run` makes commits
        if not run("git", "config", key, check=False):
            run("git", "config", key, value)
    run("git", "add", "--force", *_COPIED, "dua", *(["earlier.dvc"] if earlier else []))
    run("git", "-c", "commit.gpgsign=false", "commit", "--quiet", "--no-verify", "--message", "Start a dua study")
