"""Inputs that several stages put together in the same way."""

from dua.core.examples import load_parts
from dua.server.heads import Rehearsal
from dua.server.personalise import Server
from dua.server.release import ServerRelease
from stages.common import paths
from stages.common.schema import Params


def load_server(params: Params) -> Server:
    """Heads are fitted on the release's statistics or, as in the thesis, on every task's stored features."""
    release = ServerRelease.load(paths.RELEASE)
    if params.memory.keep == "statistics":
        return Server.of(release, params.head, params.seed)
    tasks = [load_parts(paths.task_features(name)) for name in release.device.tasks]
    return Server(release, Rehearsal.from_tasks(tasks, release.device.classes), params.head, params.seed)
