"""One's own images, in one collection or in several."""

from dua.base.errors import listing, one_line
from dua.data.catalogue import Catalogue, DataSet, Reading
from dua.data.collection import pooled, read_collection, source_of
from dua.images.layout import check_distinct


def read_folder(reading: Reading) -> Catalogue:
    """The collection `data.root`, as one source."""
    source = source_of(read_collection(reading.root), reading.seed)
    return Catalogue(f"the images in {one_line(reading.root.name)}", {"folder": source}, may_hold_copies=True)


def read_collections(reading: Reading) -> Catalogue:
    """Each collection as a source of its own. A class name means the same in all of them."""
    collections = reading.collections.items()
    check_distinct((label, f"{name}/{label}") for name, parts in collections for label in pooled(parts))
    sources = {name: source_of(parts, reading.seed) for name, parts in collections}
    return Catalogue(f"the collections {listing(sources)}", sources, pooled=True, may_hold_copies=True)


FOLDER = DataSet(read_folder, ("folder",))
COLLECTIONS = DataSet(read_collections, (), has_root=False, task_per_source=True)
