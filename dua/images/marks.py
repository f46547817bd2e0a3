"""Among the marks on a page, pick out the glyph from stray dots and printed lines."""

import numpy as np

from dua.images.morphology import dilated, opened

Box = tuple[slice, slice]

FAINT = 0.2  # of the darkest ink; less is the paper's grain
_DUST = 8  # a row with this many times fewer marks than the fullest one starts no group
_WIDEST_GAP = 0.25  # between two strokes of one glyph, as a share of its size
_LINE = 0.75  # a printed line runs through this share of the marks' width or height,
_DRIFT = 0.08  # and drifts sideways by at most this share of it
_RIM = 0.25  # of the marks' width or height; the sides of a box lie within it,
_MOST_SIDES = 0.25  # and take at most this share of its area. A bold 0 has more
_LEAST_FILL = 0.2  # of a box's height, for the glyph in it; the bar of a square 8 has less


def marked(ink: np.ndarray) -> np.ndarray:
    """Where uint8 ink is more than faint."""
    return ink > int(FAINT * ink.max())


def largest_group(marks: np.ndarray) -> Box:
    """Start from the heaviest stretch of rows and columns, and take in all marks near it."""
    rows = _heaviest(marks.sum(1, np.uint16))
    box = rows, _heaviest(marks[rows].sum(0, np.uint16))
    while True:
        reach = round(_WIDEST_GAP * max(span.stop - span.start for span in box))
        top, left = (max(0, span.start - reach) for span in box)
        near = marks[top : box[0].stop + reach, left : box[1].stop + reach]
        grown = _span(near.any(1), top), _span(near.any(0), left)
        if grown == box:
            return box
        box = grown


def are_single(marks: np.ndarray) -> np.ndarray:
    """For a stack of pictures with clear borders, whether each has one stretch of rows and of columns, and no box."""
    rows, columns = marks.any(2), marks.any(1)
    single = (np.diff(rows).sum(1) == 2) & (np.diff(columns).sum(1) == 2)
    for index in single.nonzero()[0]:
        single[index] = not _could_be_box(marks[index, _span(rows[index]), _span(columns[index])])
    return single


def _span(taken: np.ndarray, start: int = 0) -> slice:
    (places,) = taken.nonzero()
    return slice(start + int(places[0]), start + int(places[-1]) + 1)


def _heaviest(masses: np.ndarray) -> slice:
    """The run with the largest sum, among masses of more than dust."""
    is_dust = masses <= masses.max() // _DUST
    runs = is_dust.cumsum()
    return _span((runs == np.bincount(runs, masses * ~is_dust).argmax()) & ~is_dust)


def without_lines(ink: np.ndarray, ruled: bool) -> np.ndarray | None:
    """What is left of a group of marks without its box or, if it is `ruled`, its lines. None if it has neither."""
    level = int(FAINT * ink.max())
    if not (ruled or _could_be_box(ink > level)):
        return None
    across, down = _lines(ink), _lines(ink.T)
    if not ruled:
        for lines in (across, down):
            rim = int(_RIM * len(lines)) + 1
            if min(lines[:rim].max(), lines[-rim:].max()) <= level:
                return None
            lines[rim:-rim] = 0  # a tall 1 is no side
    printed = np.minimum(ink, np.maximum(across, down.T))
    rest = ink - printed
    is_printed = 0 < (printed > level).mean() < _MOST_SIDES and (rest.max(1) > level).mean() > _LEAST_FILL
    return rest if is_printed else None


def _could_be_box(marks: np.ndarray) -> bool:
    """A quick test, which spares most glyphs the search for lines."""
    for view in (marks, marks.T):
        rim = int(_RIM * len(view)) + 1
        if np.count_nonzero(view[:rim].any(0) & view[-rim:].any(0)) <= _LINE * view.shape[1]:
            return False
    return True


def _lines(ink: np.ndarray) -> np.ndarray:
    """The long horizontal lines, thickened by their drift."""
    drift = int(_DRIFT * ink.shape[1]) | 1
    return dilated(opened(dilated(ink, (drift, 1), 0), (1, int(_LINE * ink.shape[1]) | 1), 0), (drift, 1), 0)
