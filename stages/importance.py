"""On a simulated device: the upload."""

from dua.core.examples import load_parts
from dua.core.seeds import derive
from dua.device.upload import make_upload
from dua.models.release import Release
from stages.common import paths
from stages.common.runner import run
from stages.common.schema import Params


def main(params: Params, user: str) -> None:
    pile, release = load_parts(paths.set_features(user))["pile"], Release.load(paths.DEVICE_RELEASE)
    make_upload(release, pile, params.privacy, derive(params.seed, "upload", user)).save(paths.upload(user))


if __name__ == "__main__":
    run(main)
