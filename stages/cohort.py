"""Take many simulated users through upload, merge, head and adaptation."""

from itertools import chain

from dua.base import files
from dua.base.examples import load_parts
from dua.base.progress import progress
from dua.experiments.cohort import Simulation, hard_cases, simulate, strange_pixels, writers
from dua.experiments.parameters import Params
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.executor import executor
from stages.loading import load_server

_STRANGE_IMAGES = 100


def main(params: Params) -> None:
    settings, rows = params.cohort, []
    if settings.writers or settings.hard_cases:
        simulation = Simulation(load_server(params), params.privacy, params.adapt.method)
        stem = simulation.server.release.device.stem
        strange = stem.encode(strange_pixels(stem.architecture.preprocessing.shape, _STRANGE_IMAGES, params.seed))
        users = {user: load_parts(paths.set_features(user)) for user in params.users}
        members = chain(
            *(writers(parts, settings.writers, params.seed) for parts in users.values()),
            *(hard_cases(user, parts, strange, settings.hard_cases, params.seed) for user, parts in users.items()),
        )
        with executor() as mapper:
            rows = list(progress(mapper(simulate, simulation, members), "users"))
    files.write_json(paths.DETAILS / "cohort.json", rows)


if __name__ == "__main__":
    run(main)
