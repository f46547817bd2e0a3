"""On a simulated device: the upload."""

from dua.base.examples import load_parts
from dua.base.seeds import derive
from dua.device.sending import make_upload
from dua.experiments.parameters import Params
from dua.networks.release import Release
from dua.pipeline import paths
from dua.pipeline.runner import run


def main(params: Params, user: str) -> None:
    pile, release = load_parts(paths.set_features(user))["pile"], Release.load(paths.DEVICE_RELEASE)
    make_upload(release, pile, params.privacy, derive(params.seed, "upload", user)).save(paths.upload(user))


if __name__ == "__main__":
    run(main)
