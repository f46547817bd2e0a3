"""On the server: the model for everyone, which a user gets without an upload."""

from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.holdings import ServerRelease
from dua.server.personalise import Server


def main() -> None:
    Server.of(ServerRelease.load(paths.RELEASE)).personalise().save(paths.GENERIC)


if __name__ == "__main__":
    run(main)
