"""On a simulated device: adapt the model to the user's pile."""

from dua.base.examples import load_parts
from dua.device.adaptation.unlabeled import adapt_model
from dua.experiments.parameters import Params
from dua.networks.classifier.model import Model
from dua.pipeline import paths
from dua.pipeline.runner import run


def main(params: Params, user: str) -> None:
    pile = load_parts(paths.set_features(user))["pile"]
    adapt_model(Model.load(paths.personal(user)), pile, params.adapt.method, params.seed).save(paths.adapted(user))


if __name__ == "__main__":
    run(main)
