"""Run a stage with exactly the parameters that dvc.yaml declares for it."""

import gc
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML, YAMLError

from dua.base.errors import DuaError, reported
from dua.experiments.parameters import Params


def load_params() -> Params:
    try:
        return Params.model_validate(YAML(typ="safe").load(Path("params.yaml")) or {})  # YAML 1.2, as DVC reads it
    except YAMLError as error:
        raise DuaError(f"params.yaml is not valid YAML: {error}") from error


def only(value: Any, keys: list[list[str]]) -> Any:
    """A copy of `value` that lacks all but these key paths, so that reading another raises AttributeError."""
    if [] in keys:
        return value
    pruned = value.model_copy()
    vars(pruned).clear()
    for name in {key[0] for key in keys}:
        vars(pruned)[name] = only(getattr(value, name), [key[1:] for key in keys if key[0] == name])
    return pruned


def declared_params(stage: str) -> Params:
    params = load_params()
    definition = yaml.load(Path("dvc.yaml").read_bytes(), yaml.CSafeLoader)["stages"][stage]
    names = definition.get("do", definition).get("params", [])
    if names == [{"params.yaml": None}]:
        return params
    return only(params, [name.replace("${data.kind}", params.data.kind).split(".") for name in names])


def run(main: Callable[..., None]) -> None:
    gc.freeze()
    gc.enable()
    logging.basicConfig(format="%(message)s")
    with reported():
        main(declared_params(Path(sys.argv[0]).stem), *sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # all outputs are closed, and unloading PyTorch would take half a second more
