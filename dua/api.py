"""The Python API: the functions behind the commands and the stages. docs/python.md shows them in use."""

from dua.core.errors import DuaError
from dua.core.settings import HeadTraining, Privacy
from dua.device.budget import Budget
from dua.device.images import Prediction, adapt, importance, predict
from dua.executor import executor
from dua.images.reading import read_image
from dua.models.export import export
from dua.models.model import Model
from dua.models.release import Release
from dua.models.upload import Upload
from dua.server.batch import merge_uploads
from dua.server.personalise import Server
from dua.server.release import ServerRelease
from dua.server.uploads import read_upload

__all__ = [
    "Budget", "DuaError", "HeadTraining", "Model", "Prediction", "Privacy", "Release", "Server", "ServerRelease",
    "Upload", "adapt", "executor", "export", "importance", "merge_uploads", "predict", "read_image", "read_upload",
]  # fmt: skip
