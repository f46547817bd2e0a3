"""Fetch the published files, unless `data.root` already holds the data."""

from dua.core import files
from dua.datasets.remote import needed
from stages.common import paths
from stages.common.runner import run
from stages.common.schema import Params


def main(params: Params) -> None:
    remotes = needed(params.data.name, params.unseen) if params.data.root == paths.DOWNLOAD else ()
    if remotes:
        import pooch

        from dua.datasets.download import fetch_all

        fetch_all(remotes, paths.DOWNLOAD, pooch.os_cache("dua"))
    files.write_json(paths.DOWNLOAD / "sources.json", [remote.url for remote in remotes])


if __name__ == "__main__":
    run(main)
