"""On the server: all six heads for one merged trunk. The user's model gets `head.config`."""

from dua.models.model import Model, save_heads
from dua.server.heads import retrain_head
from stages.common import paths
from stages.common.runner import run
from stages.common.schema import Params
from stages.loading import load_server


def main(params: Params, user: str) -> None:
    server, merged = load_server(params), Model.load(paths.merged(user))
    assert server.rehearsal
    model, heads = retrain_head(merged, server.release.device, server.rehearsal, params.head, params.seed, every=True)
    model.save(paths.personal(user))
    save_heads(paths.heads(user), heads)


if __name__ == "__main__":
    run(main)
