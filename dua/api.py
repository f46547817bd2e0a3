"""The Python API: the functions behind the commands and the stages. docs/commands.md shows them in use."""

from dua.base.errors import DuaError
from dua.device.actions import adapt, ask, teach
from dua.device.budget import Budget
from dua.device.evaluating import Evaluation, evaluate
from dua.device.export import export
from dua.device.predicting import Guess, Prediction, Ranking, predict, rank
from dua.device.uploading import importance
from dua.images.reading import read_image
from dua.networks.classifier.model import Model
from dua.networks.release import Release
from dua.protocol.upload import Privacy, Upload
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
