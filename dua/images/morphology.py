"""Grey-level morphology on uint8 pictures. OpenCV or scikit-image would add a third to the device's package."""

import numpy as np


def dilated(picture: np.ndarray, window: tuple[int, int], outside: int) -> np.ndarray:
    """The highest level in the window, of odd sides, around each pixel."""
    return _slid(np.maximum, _padded(picture, window[0] // 2, window[1] // 2, outside), window)


def closed(picture: np.ndarray, window: tuple[int, int], outside: int) -> np.ndarray:
    """The least, over the windows that hold a pixel, of their highest level. It fills dark shapes too small for one."""
    padded = _padded(picture, window[0] - 1, window[1] - 1, outside)
    return _slid(np.minimum, _slid(np.maximum, padded, window), window)


def opened(picture: np.ndarray, window: tuple[int, int], outside: int) -> np.ndarray:
    """The opposite of `closed`: it keeps what is light and large enough to hold the window."""
    return ~closed(~picture, window, 255 - outside)


def _padded(picture: np.ndarray, rows: int, columns: int, level: int) -> np.ndarray:
    height, width = picture.shape
    padded = np.full((height + 2 * rows, width + 2 * columns), level, np.uint8)  # `np.pad` takes several times as long
    padded[rows : rows + height, columns : columns + width] = picture
    return padded


def _slid(combine: np.ufunc, picture: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """Combine each window that lies inside the picture. Doubling the covered length takes log2(side) passes."""
    for side in window:
        covered = 1
        while covered < side:
            step = min(covered, side - covered)
            picture, covered = combine(picture[:-step], picture[step:]), covered + step
        picture = picture.T
    return picture
