"""Four unlike sets, one task each: house numbers, traffic signs, satellite tiles and textures."""

import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np

from dua.base.errors import DuaError
from dua.base.examples import Examples
from dua.base.seeds import derive
from dua.data.catalogue import Catalogue, DataSet, Reading, Source, listed, with_test_part
from dua.data.sets.numbers import SVHN_FILES, read_svhn
from dua.data.users import Profile

SETS = ("svhn", "gtsrb", "eurosat", "dtd")
# Enough for a specialist, and few enough for a whole run on two cores.
_MOST_TRAINING, _MOST_TESTING, _PILE = 5000, 1000, 100
_OFFICIAL_TEST_SIZES = {"svhn": 26_032, "gtsrb": 12_630, "eurosat": 5400, "dtd": 1880}


def read_mixed(reading: Reading) -> Catalogue:
    """From torchvision's layout. Its SVHN class takes only the official files, so those are read as for `numbers`."""
    root, seed = reading.root, reading.seed
    sources = {"svhn": Source(*(_named_digits(read_svhn(root, part)) for part in ("train", "test")))}
    for name, read in (("gtsrb", _gtsrb), ("eurosat", _eurosat), ("dtd", _dtd)):
        try:
            sources[name] = read(root, seed)
        except (RuntimeError, OSError, ValueError, KeyError) as error:
            raise DuaError(
                f"{root / name} is missing or not in torchvision's layout ({error!s:.100}); add it, "
                "or leave data.root at data/download to have it downloaded"
            ) from error
    whole = reading.downloaded or all(len(sources[name].test) == size for name, size in _OFFICIAL_TEST_SIZES.items())
    title = f"samples of {'' if whole else 'unofficial copies of '}SVHN, GTSRB, EuroSAT and DTD"
    return Catalogue(title, {name: _sampled(source, seed) for name, source in sources.items()}, pooled=True)


def _sampled(source: Source, seed: int) -> Source:
    def divided(examples: Examples, most: int) -> tuple[Examples, Examples]:
        if len(examples) <= most:
            return examples, examples[:0]
        taken = examples.held_back(most / len(examples), derive(seed, "sample"))
        return examples[taken], examples[~taken]

    train, spare = divided(source.train, _MOST_TRAINING)
    # GTSRB's test frames do not say which track they are from, so piles are drawn from tracks that nothing else uses.
    pile = spare.sample(_MOST_TESTING // 2, np.random.default_rng(seed)) if (spare.groups >= 0).any() else None
    return Source(train, divided(source.test, _MOST_TESTING)[0], pile=pile)


def _named_digits(examples: Examples) -> Examples:
    return replace(examples, classes=tuple(f"digit_{name}" for name in examples.classes))


def _by_class(samples: Iterable[tuple[Any, int]], name: Callable[[int], str]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for path, label in samples:
        files.setdefault(name(label), []).append(Path(path))
    return dict(sorted(files.items()))


def _gtsrb(root: Path, _: int) -> Source:
    from torchvision.datasets import GTSRB

    # The class offers its files' names in no other way, and a frame's name tells its track.
    train, test = (listed(_by_class(GTSRB(root, part)._samples, "sign_{:02}".format)) for part in ("train", "test"))
    tracks = [derive(path.parent.name, path.stem.partition("_")[0]) for path in train.inputs]
    return Source(replace(train, groups=np.array(tracks, np.int64)), test)


def _eurosat(root: Path, seed: int) -> Source:
    from torchvision.datasets import EuroSAT

    tiles = EuroSAT(root)
    return with_test_part(_by_class(tiles.samples, tiles.classes.__getitem__), seed)  # it has no official split


def _dtd(root: Path, _: int) -> Source:
    from torchvision.datasets import DTD

    parts = (DTD(root, part, loader=str) for part in ("train", "test"))
    return Source(*(listed(_by_class((part[i] for i in range(len(part))), part.classes.__getitem__)) for part in parts))


def download(root: Path, cache: Path, _: Sequence[str]) -> None:
    """Through torchvision's classes, which hold the addresses and checksums."""
    from torchvision import datasets

    from dua.data.download import fetch_all

    fetch_all(SVHN_FILES, root, cache)
    fetchers: dict[str, Callable[[Path], object]] = {
        "gtsrb": lambda place: [datasets.GTSRB(place, part, download=True) for part in ("train", "test")],
        "eurosat": lambda place: datasets.EuroSAT(place, download=True),
        "dtd": lambda place: datasets.DTD(place, download=True),
    }
    for name, fetch in fetchers.items():
        if not (cache / name).is_dir():
            # torchvision takes any folder for a whole set, so a set enters the cache only once it is whole.
            partial = cache / f".{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            try:
                fetch(partial)
                (partial / name).rename(cache / name)
            except (RuntimeError, OSError, EOFError, HTTPException, tarfile.TarError, zipfile.BadZipFile) as error:
                raise DuaError(
                    f"could not download {name} ({error!s:.150}); try again later, or put it in a folder in "
                    "torchvision's layout and set data.root to that folder"
                ) from error
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        shutil.copytree(cache / name, root / name, ignore=shutil.ignore_patterns("*.zip", "*.tar.gz"))


DATA_SET = DataSet(
    read_mixed,
    SETS,
    "photos",
    size=70,
    task_per_source=True,
    download=download,
    profiles={
        **{name: Profile(source=name, pile=_PILE) for name in SETS},
        "svhn_gtsrb": Profile(source=("svhn", "gtsrb"), pile=_PILE),
        "eurosat_dtd": Profile(source=("eurosat", "dtd"), pile=_PILE),
        "everyone": Profile(pile=_PILE),
        "five_images": Profile(source="gtsrb", pile=5),
    },
)
