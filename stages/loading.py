"""Inputs that several stages put together in the same way."""

from dua.base.examples import load_parts
from dua.experiments.parameters import Params
from dua.pipeline import paths
from dua.server.holdings import ServerRelease
from dua.server.personalise import Server
from dua.server.rehearsal import Rehearsal


def load_server(params: Params) -> Server:
    """Heads are fitted on the release's statistics or, as in the thesis, on every task's stored features."""
    release = ServerRelease.load(paths.RELEASE)
    if params.memory.keep == "statistics":
        return Server.of(release, params.head, params.seed)
    tasks = [load_parts(paths.task_features(name)) for name in release.device.tasks]
    return Server(release, Rehearsal.from_tasks(tasks, release.device.classes), params.head, params.seed)
