"""Fetch the published files, unless `data.root` already holds the data."""

from pathlib import Path

from platformdirs import user_cache_path

from dua.base.writing import write_json
from dua.data.sets import DATA_SETS
from dua.pipeline import paths
from dua.pipeline.runner import run


def main(data_name: str, data_root: Path, unseen: list[str]) -> None:
    download = DATA_SETS[data_name].download if data_root == paths.DOWNLOAD else None
    if download:
        download(paths.DOWNLOAD, user_cache_path("dua"), unseen)
    write_json(paths.DOWNLOAD / "sources.json", [data_name, *unseen] if download else [])


if __name__ == "__main__":
    run(main)
