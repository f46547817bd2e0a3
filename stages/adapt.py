"""On a simulated device: adapt the model to the user's pile."""

from dua.core.examples import load_parts
from dua.device.adapt import adapt_model
from dua.models.model import Model
from stages.common import paths
from stages.common.runner import run
from stages.common.schema import Params


def main(params: Params, user: str) -> None:
    pile = load_parts(paths.set_features(user))["pile"]
    adapt_model(Model.load(paths.personal(user)), pile, params.adapt.method, params.seed).save(paths.adapted(user))


if __name__ == "__main__":
    run(main)
