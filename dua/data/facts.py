"""What the report says about a run's data."""

from dua.base.settings import Settings


class DataFacts(Settings):
    """`size` is the side of the images, in pixels."""

    title: str
    notes: list[str]
    tasks: list[str]
    size: int
    held_out: dict[str, int]  # the number of images in each such set
