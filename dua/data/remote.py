"""Where the published files live, and their MD5 sums as torchvision lists them."""

from collections.abc import Sequence
from typing import NamedTuple


class Remote(NamedTuple):
    folder: str  # in torchvision's layout
    url: str
    md5: str | None
    members: tuple[str, ...] = ()  # to take out of a zip archive

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]


_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist"
_SVHN = "http://ufldl.stanford.edu/housenumbers"
_QMNIST = "https://raw.githubusercontent.com/facebookresearch/qmnist/master"

NUMBERS = (
    Remote("MNIST/raw", f"{_MNIST}/train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
    Remote("MNIST/raw", f"{_MNIST}/train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
    Remote("MNIST/raw", f"{_MNIST}/t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
    Remote("MNIST/raw", f"{_MNIST}/t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    Remote("SVHN", f"{_SVHN}/train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373"),
    Remote("SVHN", f"{_SVHN}/test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3"),
    Remote("QMNIST/raw", f"{_QMNIST}/qmnist-test-labels-idx2-int.gz", "5b5b05890a5e13444e108efe57b788aa"),
)
UNSEEN = {
    "emnist": Remote(
        "EMNIST/raw",
        "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip",
        "58c8d27c78d21e728a6bc7b3cc06412e",
        ("gzip/emnist-digits-test-images-idx3-ubyte.gz", "gzip/emnist-digits-test-labels-idx1-ubyte.gz"),
    ),
    "qmnist": Remote("QMNIST/raw", f"{_QMNIST}/qmnist-test-images-idx3-ubyte.gz", "1394631089c404de565df7b7aeaf9412"),
}
SCENES = (  # their publishers give no checksums
    Remote(".", "http://groups.csail.mit.edu/vision/LabelMe/NewImages/indoorCVPR_09.tar", None),
    Remote(".", "https://web.mit.edu/torralba/www/TrainImages.txt", None),
    Remote(".", "https://web.mit.edu/torralba/www/TestImages.txt", None),
)


def needed(data: str, unseen: Sequence[str]) -> tuple[Remote, ...]:
    if data == "numbers":
        return NUMBERS + tuple(UNSEEN[name] for name in unseen if name in UNSEEN)
    return SCENES if data == "scenes" else ()
