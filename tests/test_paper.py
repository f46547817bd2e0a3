"""Digits as people photograph them."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy import ndimage

from benchmarks.paper import FORMS, accuracy
from dua.images.digits import prepare_digits
from dua.images.morphology import closed, dilated
from dua.images.paper import ink_if_clean
from dua.protocol.architecture import Preprocessing
from tests.support import starter

SPEC = Preprocessing(style="framed-digits", size=32)


def test_each_form_scores_within_3_points_of_clean_paper(default):
    model, digits = default.server.personalise(None), starter().sources["mnist"].test[::10]
    scores = {name: accuracy(model, digits, form) for name, form in FORMS.items()}
    assert scores["clean"] > 0.95
    assert {name: score for name, score in scores.items() if score < scores["clean"] - 0.03} == {}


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


@given(st.integers(0, 255), st.integers(1, 200))
def test_a_blank_strip_stays_blank(level, height):
    assert np.ptp(prepare_digits(np.full((1, height, 200, 1), level, np.uint8), SPEC)) == 0


def test_the_shortcut_frames_clean_scans_as_the_long_way_does_and_takes_no_others(monkeypatch):
    digits = starter().sources["mnist"].test.inputs[::50, ..., 0]
    scans = {
        name: np.stack([form(d).convert("L").resize((160, 160)) for d in digits])
        for name, form in FORMS.items()
        if "clear" not in name
    }
    taken = {name: ink_if_clean(stack)[1].mean() for name, stack in scans.items()}
    assert taken.pop("clean") > 0.7
    assert not any(taken.values())
    short = prepare_digits(scans["clean"][..., None], SPEC)
    monkeypatch.setattr("dua.images.digits._SMALL_SCAN", 0)
    assert np.abs(prepare_digits(scans["clean"][..., None], SPEC) - short.astype(int)).mean((1, 2, 3)).max() < 4
