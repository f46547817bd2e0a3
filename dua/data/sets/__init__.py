"""The data sets. A new one is a file in this folder and a line in `DATA_SETS`."""

from dua.data.sets import mixed, numbers, own, scenes, starter

DATA_SETS = {
    "starter": starter.DATA_SET,
    "numbers": numbers.DATA_SET,
    "scenes": scenes.DATA_SET,
    "mixed": mixed.DATA_SET,
    "folder": own.FOLDER,
    "collections": own.COLLECTIONS,
}
