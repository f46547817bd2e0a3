"""Progress bars that appear on a terminal, and only once work has taken a second."""

import sys
from collections.abc import Iterable


def progress[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """The items, under a bar."""
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=1, leave=False)
