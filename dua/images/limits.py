"""The largest image files that are read."""

import threading

from PIL import Image, ImageFile, PngImagePlugin

MAX_PIXELS = 250_000_000
MAX_BYTES = 2**30
_PILLOW_SETTINGS = {
    (Image, "MAX_IMAGE_PIXELS"): MAX_PIXELS,
    (ImageFile, "LOAD_TRUNCATED_IMAGES"): False,
    (PngImagePlugin, "MAX_TEXT_CHUNK"): PngImagePlugin.MAX_TEXT_MEMORY,  # editors leave megabytes of history
}


def check_size(width: int, height: int) -> None:
    """Refuse a picture by its header, before it takes any memory."""
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError


class _PillowLimits:
    """Pillow's limits are global. Ours hold only while a thread of ours decodes, and then the caller's return."""

    def __init__(self) -> None:
        self._lock, self._readers, self._other = threading.Lock(), 0, _PILLOW_SETTINGS

    def __enter__(self) -> None:
        with self._lock:
            self._readers += 1
            if self._readers == 1:
                self._swap()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                self._swap()

    def _swap(self) -> None:
        current = {setting: getattr(*setting) for setting in self._other}
        for setting, value in self._other.items():
            setattr(*setting, value)
        self._other = current


pillow_limits = _PillowLimits()
