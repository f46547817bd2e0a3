"""A collection of one's own: a labelled folder or a table of labels, with the split that it may bring."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dua.base.errors import DuaError, listing, log, one_line
from dua.data.catalogue import Files, Source, listed, with_test_part
from dua.images.labels import read_table
from dua.images.layout import TEST, TRAIN, VALIDATION, Classes, check_distinct, find_parts, part_named
from dua.images.walking import find_files

MOST_IMAGES, MOST_CLASSES = 250_000, 1000  # features and heads are held in memory
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def is_table(place: Path) -> bool:
    """Whether this names a table of labels."""
    return place.suffix.lower() in TABLE_SUFFIXES and not place.is_dir()


def read_collection(place: Path) -> dict[str, Classes]:
    """Each part's files by class."""
    parts = _from_table(place) if is_table(place) else find_parts(place)
    classes = pooled(parts)
    if len(classes) > MOST_CLASSES:
        raise DuaError(f"{place} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}")
    if sum(map(len, classes.values())) > MOST_IMAGES:
        raise DuaError(f"{place} has more than the limit of {MOST_IMAGES:,} files; give a sample of it")
    if untrained := [repr(name) for name in classes if name not in parts[TRAIN]]:
        log.warning("%s: these classes have no training images: %s", one_line(place), one_line(listing(untrained)))
    return parts


def _from_table(table: Path) -> dict[str, Classes]:
    parts: dict[str, Classes] = {}
    for row in read_table(table, from_here=False):
        if not (part := part_named(row.split or TRAIN)):
            raise DuaError(f"{table}, line {row.line}: the split is {row.split!r}; write train, val or test")
        parts.setdefault(part, {}).setdefault(row.label, []).append(row.path)
    if TRAIN not in parts:
        raise DuaError(f"{table} has no labelled picture to train on")
    check_distinct((name, name) for name in pooled(parts))
    return {part: {name: sorted(classes[name]) for name in sorted(classes)} for part, classes in parts.items()}


def files_under(place: Path) -> list[Path]:
    """Every file whose content decides what is read from a folder, a table or a single file."""
    return (
        [place, *(row.path for row in read_table(place, from_here=False))] if is_table(place) else find_files([place])
    )


def pooled(parts: Mapping[str, Files]) -> Classes:
    """Each class's files in all parts."""
    classes: Classes = {}
    for name, paths in (pair for part in parts.values() for pair in part.items()):
        classes.setdefault(name, []).extend(paths)
    return classes


def source_of(parts: Mapping[str, Files], seed: int) -> Source:
    """A given split is kept. Without a test part, validation images take its place, or else a fifth of each class."""
    if TEST in parts:
        source = Source(listed(parts[TRAIN]), listed(parts[TEST]))
        return replace(source, validation=listed(parts[VALIDATION])) if VALIDATION in parts else source
    if VALIDATION in parts:
        return Source(listed(parts[TRAIN]), listed(parts[VALIDATION]))
    return with_test_part(parts[TRAIN], seed)
