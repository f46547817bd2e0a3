"""On the server: merge the experts for one upload."""

from dua.server.merge import chosen_weights, merged_model
from dua.server.release import ServerRelease
from dua.server.uploads import read_upload
from stages.common import paths
from stages.common.runner import run
from stages.common.schema import Params


def main(params: Params, user: str) -> None:
    release = ServerRelease.load(paths.RELEASE)
    weights = chosen_weights(release, read_upload(paths.upload(user), release), params.merge.weights)
    merged_model(release, weights).save(paths.merged(user))


if __name__ == "__main__":
    run(main)
