"""MNIST, SVHN, EMNIST Digits and QMNIST, in their publishers' formats and torchvision's layout."""

import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dua.base.errors import DuaError, listing
from dua.base.examples import Examples
from dua.data.catalogue import DIGITS, Catalogue, DataSet, Reading, Remote, Source, digit_examples
from dua.data.sets.starter import read_optdigits

_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist"
_SVHN = "http://ufldl.stanford.edu/housenumbers"
_QMNIST = "https://raw.githubusercontent.com/facebookresearch/qmnist/master"

# The MD5 sums are those that torchvision lists.
SVHN_FILES = (
    Remote("SVHN", f"{_SVHN}/train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373"),
    Remote("SVHN", f"{_SVHN}/test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3"),
)
FILES = (
    Remote("MNIST/raw", f"{_MNIST}/train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
    Remote("MNIST/raw", f"{_MNIST}/train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
    Remote("MNIST/raw", f"{_MNIST}/t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
    Remote("MNIST/raw", f"{_MNIST}/t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    *SVHN_FILES,
    Remote("QMNIST/raw", f"{_QMNIST}/qmnist-test-labels-idx2-int.gz", "5b5b05890a5e13444e108efe57b788aa"),
)
UNSEEN_FILES = {
    "emnist": Remote(
        "EMNIST/raw",
        "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip",
        "58c8d27c78d21e728a6bc7b3cc06412e",
        ("gzip/emnist-digits-test-images-idx3-ubyte.gz", "gzip/emnist-digits-test-labels-idx1-ubyte.gz"),
    ),
    "qmnist": Remote("QMNIST/raw", f"{_QMNIST}/qmnist-test-images-idx3-ubyte.gz", "1394631089c404de565df7b7aeaf9412"),
}
_QMNIST_LABELS = "qmnist-test-labels-idx2-int"
_SHARED_WITH_MNIST = 10_000  # QMNIST's first test digits
_MOST_IDX_BYTES = 2**30  # the largest published file has a third of this
_WRITER = 2  # column of QMNIST's labels


def download(root: Path, cache: Path, unseen: Sequence[str]) -> None:
    """Fetch the sources' files, and those of the unseen sets asked for."""
    from dua.data.download import fetch_all

    fetch_all(FILES + tuple(UNSEEN_FILES[name] for name in unseen if name in UNSEEN_FILES), root, cache)


def read_svhn(root: Path, part: str) -> Examples:
    """SVHN's `train` or `test` digits."""
    return _Folder(root).svhn(part)


def read_numbers(reading: Reading) -> Catalogue:
    """The title and the notes say so if the files are not the official ones."""
    folder, unseen, downloaded = _Folder(reading.root), reading.unseen, reading.downloaded
    sources = {
        "svhn": Source(folder.svhn("train"), folder.svhn("test")),
        "mnist": Source(folder.pair("MNIST", "train"), folder.mnist_test()),
    }
    readers = {"emnist": lambda: folder.emnist(reading.scratch), "qmnist": folder.qmnist, "optdigits": read_optdigits}
    sets = {name: readers[name]() for name in unseen if name in readers}
    unknown = [] if downloaded else [path for path in folder.read if not _is_official(path)]
    notes = [f"Not the official files, or not verifiable as such: {listing(path.name for path in unknown)}."]
    # Only EMNIST's archive has a published checksum, so its members cannot count against the rest.
    is_official = all(path.name.startswith("emnist") for path in unknown)
    title = "MNIST and SVHN" + ("" if is_official else " (unofficial files)")
    return Catalogue(title, sources, sets, dict.fromkeys(notes if unknown else ()))


def _is_official(path: Path) -> bool:
    from dua.data.download import is_published

    return any(is_published(path, remote) for remote in (*FILES, *UNSEEN_FILES.values()) if remote.name == path.name)


def read_idx(path: Path, dimensions: int) -> np.ndarray:
    """The array in a file of MNIST's format, gzipped or not."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(_MOST_IDX_BYTES)
        kind = {bytes([0, 0, 8, dimensions]): "u1", bytes([0, 0, 12, dimensions]): ">i4"}[content[:4]]
        shape = np.frombuffer(content, ">i4", dimensions, 4)
        if shape.min() < 1:
            raise ValueError(shape)
        return np.frombuffer(content, kind, offset=4 + 4 * dimensions).reshape(shape.tolist())
    except (gzip.BadGzipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise DuaError(f"{path} is cut short or not the IDX file that its name says; get it again") from error


class _Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.read: dict[Path, None] = {}

    def locate(self, folder: str, name: str) -> Path | None:
        places = [self.root / place / f"{name}{suffix}" for place in (folder, "") for suffix in (".gz", "")]
        return next((path for path in places if path.is_file()), None)

    def need(self, folder: str, name: str) -> Path:
        path = self.locate(folder, name)
        if path is None:
            raise DuaError(
                f"{self.root / folder / name} is missing, also as .gz; add it, take its set out of `unseen`, "
                "or leave data.root at data/download to have it downloaded"
            )
        self.read[path] = None
        return path

    def pair(self, name: str, prefix: str) -> Examples:
        path = self.need(f"{name}/raw", f"{prefix}-images-idx3-ubyte")
        labels = read_idx(self.need(f"{name}/raw", f"{prefix}-labels-idx1-ubyte"), 1)
        return _checked(path, f"{name}/{prefix}", read_idx(path, 3), labels)

    def mnist_test(self) -> Examples:
        test = self.pair("MNIST", "t10k")
        if self.locate("QMNIST/raw", _QMNIST_LABELS):
            table = read_idx(self.need("QMNIST/raw", _QMNIST_LABELS), 2)[: len(test)]
            if np.array_equal(table[:, 0], test.labels):
                test.groups[:] = table[:, _WRITER]
        return test

    def emnist(self, scratch: Path) -> Examples:
        folder, remote = self, UNSEEN_FILES["emnist"]
        if archive := self.locate(remote.folder, remote.name):
            from dua.data.download import unzip

            unzip(archive, remote, scratch)
            folder, self.read[archive] = _Folder(scratch), None
        stored = folder.pair("EMNIST", "emnist-digits-test")
        return stored.with_inputs(stored.inputs.swapaxes(1, 2))  # published transposed

    def qmnist(self) -> Examples:
        path = self.need("QMNIST/raw", "qmnist-test-images-idx3-ubyte")
        table = read_idx(self.need("QMNIST/raw", _QMNIST_LABELS), 2)
        return _checked(path, "QMNIST", read_idx(path, 3), table[:, 0])[_SHARED_WITH_MNIST:]

    def svhn(self, part: str) -> Examples:
        from scipy.io import loadmat, matlab  # slow to import

        path = self.need("SVHN", f"{part}_32x32.mat")
        try:
            content = loadmat(path)
            images, labels = content["X"].transpose(3, 0, 1, 2), content["y"].ravel()
        except (matlab.MatReadError, OSError, ValueError, KeyError, IndexError, TypeError, zlib.error) as error:
            raise DuaError(f"{path} is cut short or not an SVHN file; get it again") from error
        return _checked(path, f"SVHN/{part}", images, np.where(labels == 10, 0, labels))


def _checked(path: Path, name: str, images: np.ndarray, labels: np.ndarray) -> Examples:
    if len(images) != len(labels) or not np.isin(labels, range(10)).all() or images.dtype != np.uint8:
        raise DuaError(f"{path} and its labels do not give one digit from 0 to 9 per image; get both again")
    return digit_examples(name, images, labels)


DATA_SET = DataSet(
    read_numbers, ("svhn", "mnist"), "digits", ("optdigits", "emnist", "qmnist"), DIGITS, download=download
)
