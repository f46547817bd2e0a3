"""List a folder of one's own, or fetch the photographs of a manifest from `dua scrape`."""

from pathlib import Path

from dua.data.listing import Listing
from dua.pipeline import paths
from dua.pipeline.runner import run


def main(name: str, folders: dict[str, Path]) -> None:
    Listing.of(folders[name], paths.FOLDERS / name / "images").save(paths.listing(name))


if __name__ == "__main__":
    run(main)
