"""One's own images, in a folder with a subfolder per class, or in several such folders."""

from dua.base.errors import listing, one_line
from dua.data.catalogue import Catalogue, DataSet, Reading, with_test_part
from dua.images.walking import find_classes


def read_folder(reading: Reading) -> Catalogue:
    """The folder `data.root`, as one source."""
    source = with_test_part(find_classes(reading.root), reading.seed)
    return Catalogue(f"the images in {one_line(reading.root.name)}", {"folder": source})


def read_collections(reading: Reading) -> Catalogue:
    """Each collection as a source of its own. A class name means the same in all of them."""
    sources = {name: with_test_part(files, reading.seed) for name, files in reading.collections.items()}
    return Catalogue(f"the collections {listing(sources)}", sources, pooled=True)


FOLDER = DataSet(read_folder, ("folder",))
COLLECTIONS = DataSet(read_collections, (), has_root=False, task_per_source=True)
