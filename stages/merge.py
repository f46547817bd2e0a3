"""On the server: merge the experts for one upload."""

from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.holdings import ServerRelease
from dua.server.inbox import read_upload
from dua.server.personalise import Server


def main(user: str) -> None:
    release = ServerRelease.load(paths.RELEASE)
    Server.of(release).merge(read_upload(paths.upload(user), release)).save(paths.merged(user))


if __name__ == "__main__":
    run(main)
