"""Digits as people photograph them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from dua.device.predicting import predict
from dua.images.digits import prepare_digits
from dua.images.morphology import closed, dilated
from dua.protocol.architecture import Preprocessing
from tests.support import starter

PAGE = 240
Y, X = np.indices((PAGE, PAGE))
SPEC = Preprocessing(style="framed-digits", size=32)


def ink(digit, side=110):
    return np.asarray(ImageOps.expand(Image.fromarray(digit).resize((side, side)), (PAGE - side) // 2)) / 255


def paper(marks, light=1.0):
    levels = (222 - 190 * marks.clip(0, 1)) * light + np.random.default_rng(0).normal(0, 3, marks.shape)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def box(half, tilt=0, **style):
    page = Image.new("L", (PAGE, PAGE))
    ImageDraw.Draw(page).rectangle((120 - half, 120 - half, 120 + half, 120 + half), **style)
    return np.asarray(page.rotate(tilt, Image.Resampling.BILINEAR)) / 255


def cut_out(marks):
    rows, columns = np.nonzero(marks > 0.3)
    return marks[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def on_clear(level, marks):
    return Image.fromarray(np.dstack([np.full((PAGE, PAGE, 3), level), 255 * marks]).astype(np.uint8))


FORMS = {
    "stray dots": lambda d: paper(ink(d) + (np.hypot(X - 215, Y - 25) < 5) + (np.hypot(X - 30, Y - 130) < 3)),
    "a shadow across it": lambda d: paper(ink(d), 1 - 0.4 / (1 + np.exp((250 - X - Y) / 7))),
    "a finger's shadow": lambda d: paper(ink(d), 1 - 0.3 * ndimage.gaussian_filter(1.0 * (abs(X - 90) < 25), 6)),
    "the desk's edge": lambda d: paper(ink(d), np.where(X + Y / 5 < 50, 0.3, 1)),
    "the desk all around": lambda d: paper(ink(d), 0.3 + 0.7 * box(95, 8, fill=255)),
    "a printed box": lambda d: paper(ink(d) + box(65, 3, outline=255, width=3)),
    "pencil in a box": lambda d: paper(0.4 * ink(d) + box(110, outline=255, width=2)),
    "ruled paper": lambda d: paper(np.maximum(ink(d), 0.35 * (Y % 45 < 2))),
    "cut out tightly": lambda d: paper(cut_out(ink(d, 200))),
    "white on clear": lambda d: on_clear(255, ink(d)),
    "black on clear": lambda d: on_clear(0, ink(d)),
}


@pytest.fixture(scope="module")
def accuracy(default):
    model, digits = default.server.personalise(None), starter().sources["mnist"].test[::10]

    def of(form):
        labels = [int(each.label) for each in predict(model, [form(pixels[..., 0]) for pixels in digits.inputs])]
        return np.mean(labels == digits.labels)

    return of, of(lambda digit: paper(ink(digit)))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_scores_within_3_points_of_clean_paper(accuracy, form):
    of, clean = accuracy
    assert clean > 0.95
    assert of(FORMS[form]) >= clean - 0.03


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9))), st.data())
def test_morphology_agrees_with_scipy(picture, data):
    window = data.draw(st.tuples(*[st.sampled_from([1, 3, 5, 11])] * 2))
    outside = data.draw(st.sampled_from([0, 255]))
    padded = np.pad(picture, 22, constant_values=outside)
    assert (closed(picture, window, outside) == ndimage.grey_closing(padded, window)[22:-22, 22:-22]).all()
    assert (dilated(picture, window, outside) == ndimage.grey_dilation(padded, window)[22:-22, 22:-22]).all()


@given(arrays(np.uint8, st.tuples(st.integers(1, 6), st.integers(1, 6))), st.integers(33, 90), st.integers(1, 90))
def test_any_picture_is_framed_without_a_fault(blocks, width, height):
    picture = np.asarray(Image.fromarray(blocks).resize((width, height), Image.Resampling.NEAREST))
    with np.errstate(all="raise", under="ignore"):
        assert prepare_digits(picture[None, ..., None], SPEC).shape == (1, *SPEC.shape)
