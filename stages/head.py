"""On the server: the user's model and, for the thesis's tables, all six heads for its trunk."""

from dua.experiments.head_file import save_heads
from dua.networks.classifier.model import Model
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.holdings import ServerRelease
from dua.server.personalise import Server


def main(user: str) -> None:
    model, heads = Server.of(ServerRelease.load(paths.RELEASE)).with_head(Model.load(paths.merged(user)), every=True)
    model.save(paths.personal(user))
    save_heads(paths.heads(user), heads)


if __name__ == "__main__":
    run(main)
