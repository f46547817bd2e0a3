"""The header of the file that devices receive."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dua.base.errors import DuaError
from dua.base.settings import Count, Settings
from dua.base.tensorfile import Arrays, Header, Mismatch
from dua.protocol.model_file import LARGEST_FILE, Classes, Knowledge, StemFacts, Tasks

DEVICE_FILE = Path("device/experts.safetensors")
Method = Literal["mas", "fisher"]
# What a release asks of a device: a count of its images for each task, the thesis's importance of the experts'
# weights, or nothing, where no upload could improve the model.
Request = Literal["counts", "importance", "nothing"]


class Importance(Settings):
    """How importance is measured. Device and server must do it alike."""

    method: Method = "mas"
    batch: Count = 1
    by_task: bool = False
    server_images: Count = 2000


def all_classes(tasks: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """The classes of these tasks, each once, in order."""
    return tuple(dict.fromkeys(name for classes in tasks for name in classes))


class ReleaseHeader(Header, StemFacts):
    """The stem, and what a device needs to answer the request: a router, the experts, or nothing."""

    KIND, MOST_BYTES = "release", LARGEST_FILE
    fingerprint: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    classes: Classes
    tasks: Annotated[Tasks, Field(min_length=1)]
    asks: Request
    experts: tuple[Knowledge, ...]
    importance: Importance

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.classes != all_classes(self.tasks.values()):
            raise ValueError("the classes are not the tasks'")
        if self.asks == "importance" and not self.experts:
            raise ValueError("importance needs experts")
        return self

    @classmethod
    def upgraded(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Format 1 has no specialists. Where its last expert knows every class, a merge has nothing to choose."""
        last = fields["experts"][-1]
        return fields | {
            "tasks": last["tasks"],
            "asks": "nothing" if last["classes"] == fields["classes"] else "importance",
        }

    @classmethod
    def check_format_1(cls, fields: dict[str, Any], arrays: Arrays, path: Path) -> None:
        """Its fingerprint covers all its contents, so it serves as a checksum."""
        covered = {
            key: fields[key] for key in ("architecture", "preprocessing", "backbone_width", "experts", "importance")
        }
        summed = hashlib.sha256(json.dumps(covered).encode())
        for name in sorted(arrays):
            summed.update(arrays[name].tobytes())
        if summed.hexdigest() != fields["fingerprint"]:
            raise Mismatch("its fingerprint does not match")


def device_file(given: Path) -> Path:
    """The devices' file, given a release, its `device` folder or the file itself."""
    for path in (given / DEVICE_FILE, given / DEVICE_FILE.name, given):
        if path.is_file():
            return path
    raise DuaError(f"{given} is no release; give a study's models/release folder, or its device folder")
