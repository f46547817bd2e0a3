"""Progress bars that appear on a terminal, and only once work has taken a second."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """The items, under a bar."""
    return tqdm(items, desc=label, total=total, delay=1, leave=False, disable=None)
