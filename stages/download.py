"""Fetch the published files, unless `data.root` already holds the data."""

from dua.base import files
from dua.data.remote import needed
from dua.experiments.parameters import Params
from dua.pipeline import paths
from dua.pipeline.runner import run


def main(params: Params) -> None:
    remotes = needed(params.data.name, params.unseen) if params.data.root == paths.DOWNLOAD else ()
    if remotes:
        import pooch

        from dua.data.download import fetch_all

        fetch_all(remotes, paths.DOWNLOAD, pooch.os_cache("dua"))
    files.write_json(paths.DOWNLOAD / "sources.json", [remote.url for remote in remotes])


if __name__ == "__main__":
    run(main)
