"""Run a stage with exactly the parameters that dvc.yaml declares for it."""

import gc
import sys
from collections.abc import Callable
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml
from pydantic import validate_call
from ruamel.yaml import YAML, YAMLError

from dua.base.errors import DuaError, reported

_KIND = "${data.kind}"


def read_params() -> Any:
    """params.yaml as DVC reads it, which is YAML 1.2."""
    try:
        return YAML(typ="safe").load(Path("params.yaml")) or {}
    except YAMLError as error:
        raise DuaError(f"params.yaml is not valid YAML: {error}") from error


def declared_params(stage: str) -> dict[str, Any]:
    """By the names of `main`'s arguments: `memory.keep` is `memory_keep`, and `train.${data.kind}` is `train`."""
    params, definition = read_params(), yaml.load(Path("dvc.yaml").read_bytes(), yaml.CSafeLoader)["stages"][stage]
    declared = {}
    for key in definition.get("do", definition).get("params", []):
        if not isinstance(key, str):  # the whole file
            return {"params": params}
        try:
            value = reduce(getitem, key.replace(_KIND, params["data"]["kind"]).split("."), params)
        except (KeyError, TypeError) as error:
            raise DuaError(f"params.yaml lacks {key}; docs/parameters.md describes it") from error
        declared[key.replace(f".{_KIND}", "").replace(".", "_")] = value
    return declared


def run(main: Callable[..., None]) -> None:
    """Call `main` with the command's arguments and the declared parameters, each checked against its annotation."""
    gc.freeze()  # see stages/__init__.py
    gc.enable()
    with reported():
        validate_call(main)(*sys.argv[1:], **declared_params(Path(sys.argv[0]).stem))
