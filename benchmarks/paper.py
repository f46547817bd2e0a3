"""Accuracy on the starter's MNIST test digits, drawn as people photograph them.

Usage: python -m benchmarks.paper MODEL
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from dua import api
from dua.base.examples import Examples
from dua.data.sets.starter import read_starter

PAGE = 240
Y, X = np.indices((PAGE, PAGE))
type Form = Callable[[np.ndarray], Image.Image]


def ink(digit: np.ndarray, side: int = 110) -> np.ndarray:
    return np.asarray(ImageOps.expand(Image.fromarray(digit).resize((side, side)), (PAGE - side) // 2)) / 255


def paper(marks: np.ndarray, light: np.ndarray | float = 1.0) -> Image.Image:
    levels = (222 - 190 * marks.clip(0, 1)) * light + np.random.default_rng(0).normal(0, 3, marks.shape)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def box(half: int, tilt: float = 0, **style: Any) -> np.ndarray:
    page = Image.new("L", (PAGE, PAGE))
    ImageDraw.Draw(page).rectangle((PAGE // 2 - half,) * 2 + (PAGE // 2 + half,) * 2, **style)
    return np.asarray(page.rotate(tilt, Image.Resampling.BILINEAR)) / 255


def cut_out(marks: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(marks > 0.3)
    return marks[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def on_clear(level: int, marks: np.ndarray) -> Image.Image:
    return Image.fromarray(np.dstack([np.full((PAGE, PAGE, 3), level), 255 * marks]).astype(np.uint8))


def shadow(depth: float) -> np.ndarray:
    return 1 - depth / (1 + np.exp((250 - X - Y) / 7))


FINGER = 1 - 0.3 * ndimage.gaussian_filter(1.0 * (abs(X - 90) < 25), 6)
FORMS: dict[str, Form] = {
    "clean": lambda d: paper(ink(d)),
    "stray dots": lambda d: paper(ink(d) + (np.hypot(X - 215, Y - 25) < 5) + (np.hypot(X - 30, Y - 130) < 3)),
    "a shadow across it": lambda d: paper(ink(d), shadow(0.4)),
    "a finger's shadow": lambda d: paper(ink(d), FINGER),
    "the desk's edge": lambda d: paper(ink(d), np.where(X + Y / 5 < 50, 0.3, 1)),
    "the desk all around": lambda d: paper(ink(d), 0.3 + 0.7 * box(95, 8, fill=255)),
    "a printed box": lambda d: paper(ink(d) + box(65, 3, outline=255, width=3)),
    "pencil in a box": lambda d: paper(0.4 * ink(d) + box(110, outline=255, width=2)),
    "ruled paper": lambda d: paper(np.maximum(ink(d), 0.35 * (Y % 45 < 2))),
    "cut out tightly": lambda d: paper(cut_out(ink(d, 200))),
    "white on clear": lambda d: on_clear(255, ink(d)),
    "black on clear": lambda d: on_clear(0, ink(d)),
}
HARD_FORMS: dict[str, Form] = {"pencil under a deep shadow": lambda d: paper(0.45 * ink(d), shadow(0.5))}


def accuracy(model: api.Model, digits: Examples, form: Form) -> float:
    predictions = api.predict(model, (form(pixels[..., 0]) for pixels in digits.inputs))
    return float(np.mean([int(each.label) for each in predictions] == digits.labels))


if __name__ == "__main__":
    loaded, test = api.Model.load(Path(sys.argv[1])), read_starter().sources["mnist"].test
    for name, drawn in (FORMS | HARD_FORMS).items():
        print(f"| {name} | {100 * accuracy(loaded, test, drawn):.1f} |")
