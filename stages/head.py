"""On the server: all six heads for one merged trunk. The user's model gets `head.config`."""

from dua.experiments.parameters import Params
from dua.networks.classifier.model import Model, save_heads
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.rehearsal import retrain_head
from stages.loading import load_server


def main(params: Params, user: str) -> None:
    server, merged = load_server(params), Model.load(paths.merged(user))
    assert server.rehearsal
    model, heads = retrain_head(merged, server.release.device, server.rehearsal, params.head, params.seed, every=True)
    model.save(paths.personal(user))
    save_heads(paths.heads(user), heads)


if __name__ == "__main__":
    run(main)
