"""`dua init`: a study is a git repository with its own copy of the pipeline and of the library."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from dua.base.errors import DuaError, listing
from dua.cli.own_images import Yaml, describe

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the pipeline inside the package; a checkout has it beside.
_PIPELINE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parent
_COPIED = ("dvc.yaml", "presets", "stages", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore")
_MADE = ("params.yaml", "dua", ".git", "dvc.lock", "data", "models", "metrics", "earlier", "earlier.dvc")
_OURS = (*(Path(name).parts[0] for name in _COPIED), *_MADE)


def shipped_params() -> Yaml:
    """The defaults, from the presets. A checkout's own params.yaml holds whatever experiment ran last."""
    with initialize_config_dir(str(_PIPELINE.resolve() / "presets"), version_base=None):
        params: Yaml = yaml.safe_load(OmegaConf.to_yaml(compose("shipped")))
    return params


def init_study(folder: Path, images: Sequence[Path] = (), earlier: Path | None = None, digits: bool = False) -> None:
    """Make a study on the starter data, or on these collections of images, which may continue an earlier release."""
    if folder.exists() and not folder.is_dir():
        raise DuaError(f"{folder} is a file; name a new folder")
    if taken := [name for name in dict.fromkeys(_OURS) if os.path.lexists(folder / name)]:
        raise DuaError(f"{folder} already holds {listing(taken)}, and init never overwrites; name a new folder")
    if not images and (earlier or digits):
        raise DuaError("--from and --digits need --images")
    for collection in images:
        if folder.resolve().is_relative_to(collection.resolve()):
            raise DuaError(f"the study cannot lie inside {collection}; name a folder beside it")
    params = describe(shipped_params(), images, earlier, digits) if images else shipped_params()
    is_new = not folder.exists()
    try:
        _write(folder, params, earlier)
    except BaseException:
        for path in [folder] if is_new else [folder / name for name in _OURS]:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        raise


def _write(folder: Path, params: Yaml, earlier: Path | None) -> None:
    def run(*command: str, check: bool = True) -> bool:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if check and done.returncode:
            raise DuaError(f"`{' '.join(command[:4])}` failed in {folder}: {done.stderr.strip()}")
        return not done.returncode

    (folder / ".dvc").mkdir(parents=True)
    ignored = shutil.ignore_patterns("__pycache__", "template")
    for source, name in [*((_PIPELINE / name, name) for name in _COPIED), (_PACKAGE, "dua")]:
        if source.is_dir():
            shutil.copytree(source, folder / name, ignore=ignored)
        else:
            shutil.copyfile(source, folder / name)
    (folder / "params.yaml").write_bytes(yaml.safe_dump(params, sort_keys=False, allow_unicode=True, encoding="utf-8"))
    run("git", "init", "--quiet")
    if earlier:
        shutil.copytree(earlier, folder / "earlier", copy_function=shutil.copyfile)
        run(sys.executable, "-m", "dvc", "add", "earlier")
    for key, value in (("user.name", "dua"), ("user.email", "dua@localhost")):  # `dvc exp run` makes commits
        if not run("git", "config", key, check=False):
            run("git", "config", key, value)
    run("git", "add", "--force", *_COPIED, "params.yaml", "dua", *(["earlier.dvc"] if earlier else []))
    run("git", "-c", "commit.gpgsign=false", "commit", "--quiet", "--no-verify", "--message", "Start a dua study")
