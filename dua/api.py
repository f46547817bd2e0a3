"""The Python API: the functions behind the commands and the stages. docs/commands.md shows them in use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dua.base.errors import DuaError, full_package
from dua.device.actions import adapt, ask, teach
from dua.device.evaluating import Evaluation, evaluate
from dua.device.predicting import Guess, Prediction, Ranking, predict, rank
from dua.images.reading import read_image
from dua.inference.model import Model
from dua.inference.release import Release
from dua.protocol.upload import Privacy, Upload

if TYPE_CHECKING:
    from dua.device.budget import Budget
    from dua.device.uploading import importance
    from dua.extended.export import export
    from dua.server.batch import merge_uploads
    from dua.server.executor import executor
    from dua.server.holdings import ServerRelease
    from dua.server.inbox import read_upload
    from dua.server.personalise import Server
    from dua.server.serving import HeadTraining

__all__ = [
    "Budget", "DuaError", "Evaluation", "Guess", "HeadTraining", "Model", "Prediction", "Privacy", "Ranking", "Release",
    "Server", "ServerRelease", "Upload", "adapt", "ask", "evaluate", "executor", "export", "importance",
    "merge_uploads", "predict", "rank", "read_image", "read_upload", "teach",
]  # fmt: skip
# These load on first use, so that a program that only predicts imports neither OpenDP nor PyTorch.
_MODULES = {
    "Budget": "device.budget", "importance": "device.uploading", "export": "extended.export",
    "merge_uploads": "server.batch", "executor": "server.executor", "ServerRelease": "server.holdings",
    "read_upload": "server.inbox", "Server": "server.personalise", "HeadTraining": "server.serving",
}  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with full_package(f"api.{name}"):
        return getattr(import_module(f"dua.{_MODULES[name]}"), name)
