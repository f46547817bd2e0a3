"""On the server: merge the experts for one upload."""

from dua.experiments.parameters import Params
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.holdings import ServerRelease
from dua.server.inbox import read_upload
from dua.server.rules.by_importance import chosen_weights, merged_model


def main(params: Params, user: str) -> None:
    release = ServerRelease.load(paths.RELEASE)
    weights = chosen_weights(release, read_upload(paths.upload(user), release), params.merge.weights)
    merged_model(release, weights).save(paths.merged(user))


if __name__ == "__main__":
    run(main)
