"""`dua ask`, `teach` and `evaluate`, and the options of `adapt` and `predict`, as a user meets them."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dua import api
from dua.base.errors import DuaError
from dua.images.labels import class_named, read_labels
from tests.support import ROOT, rewrite, save, starter, write_collection


def write_turned(folder, start, each, digits=range(10)):
    """A hand that leans its digits far over."""
    for digit in digits:
        for index, pixels in enumerate(starter().sources["mnist"].train.among([str(digit)]).inputs[start:][:each]):
            image = Image.fromarray(pixels[..., 0]).rotate(40, Image.Resampling.BILINEAR)
            save(image, folder / str(digit) / f"{index}.png")
    return folder


@pytest.fixture(scope="module")
def device(default, tmp_path_factory):
    folder = tmp_path_factory.mktemp("device")
    default.server.personalise().save(folder / "model")
    write_turned(folder / "pile", 0, 20)
    write_turned(folder / "test", 20, 20)
    return folder


@pytest.fixture(scope="module")
def model(device):
    return api.Model.load(device / "model")


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_asking_correcting_and_teaching_mends_a_model(device, dua, tmp_path):
    def score(name):
        return json.loads(dua("evaluate", name, device / "test", "--json").out)["accuracy"]

    mine = tmp_path / "mine"
    assert "corrected for their style" in dua("adapt", device / "model", device / "pile", "-o", mine).err
    asked, adapted = rows_of(dua("ask", mine, device / "pile").out), score(mine)
    assert len({row["path"] for row in asked}) == 30
    lines = ["path;label", *(f"{row['path']};{Path(row['path']).parent.name}" for row in asked)]
    (tmp_path / "labels.csv").write_text("\r\n".join(lines), "utf-8-sig")
    assert "taught 30 pictures" in dua("teach", mine, tmp_path / "labels.csv", "-o", mine).err
    assert score(device / "model") + 0.05 < adapted < score(mine)
    assert not {row["path"] for row in asked} & {row["path"] for row in rows_of(dua("ask", mine, device / "pile").out)}
    outcome = dua("evaluate", mine, tmp_path / "labels.csv")
    assert outcome.out.startswith("accuracy 100.0% on 30 pictures")
    assert "flatters" in outcome.err


def test_teaching_adds_up_and_its_order_with_adapting_does_not_matter(device, model, tmp_path):
    first, second = write_turned(tmp_path / "a", 40, 2, range(5)), write_turned(tmp_path / "b", 40, 2, range(5, 10))
    early = api.adapt(api.teach(api.teach(model, first), second), device / "pile")
    late = api.teach(api.teach(api.adapt(model, device / "pile"), second), [first, second])
    assert len(early.personal.lessons.labels) == 20
    one, other = (list(api.predict(each, device / "test")) for each in (early, late))
    assert [p.label for p in one] == [p.label for p in other]
    np.testing.assert_allclose([p.confidence for p in one], [p.confidence for p in other], atol=1e-3)


def test_one_label_is_learned_and_a_slip_can_be_taken_back(device, model, caplog):
    picture = device / "pile/3/0.png"
    with caplog.at_level("INFO", "dua"):
        slipped = api.teach(model, picture, ["33"])
    assert "'33' is a new class; if you meant '3'" in caplog.text
    assert next(api.predict(slipped, picture))[1:] == ("33", pytest.approx(1, abs=0.01))
    mended = api.teach(slipped, [picture], [3])
    assert (mended.labels, next(api.predict(mended, picture)).label) == (model.classes, "3")


def test_lessons_reach_a_model_with_another_backbone_after_the_pictures_are_gone(specialised, dua, tmp_path):
    release = specialised.release.device
    for user in ("angles", "widths"):
        upload = api.importance(release, write_collection(tmp_path / user, user, 5000, 90), budget=api.Budget(9))
        specialised.server.personalise(upload).save(tmp_path / f"{user}.model")
    for name, count in (("labelled", 5), ("test", 30)):
        for index in range(count):
            noise = np.random.default_rng([count, index]).normal((40, 200, 40), 20, (32, 32, 3))
            save(Image.fromarray(noise.clip(0, 255).astype(np.uint8)), tmp_path / name / f"green/{index}.png")
    assert dua("teach", tmp_path / "angles.model", tmp_path / "labelled", "-o", tmp_path / "old").status == 0
    shutil.rmtree(tmp_path / "labelled")
    assert dua("teach", tmp_path / "widths.model", "--from", tmp_path / "old", "-o", tmp_path / "new").status == 0
    carried, plain = api.Model.load(tmp_path / "new"), api.Model.load(tmp_path / "widths.model")
    assert api.evaluate(carried, tmp_path / "test").recall["green"] >= 0.8
    assert api.evaluate(carried, tmp_path / "widths").accuracy >= api.evaluate(plain, tmp_path / "widths").accuracy


@pytest.mark.parametrize("recipe", ["default", "thesis"])
def test_a_model_of_format_1_adapts_and_learns_or_says_why_not(recipe, dua, tmp_path):
    old, pictures = ROOT / "tests/format1" / recipe / "model.safetensors", ROOT / "tests/format1/pictures"
    assert dua("adapt", old, pictures, "-o", tmp_path / "mine").status == 0
    shutil.copy(pictures / "red0.png", save(Image.new("RGB", (1, 1)), tmp_path / "new/rose/0.png"))
    outcome = dua("teach", tmp_path / "mine", tmp_path / "new", "-o", tmp_path / "mine")
    if api.Model.load(old).calibration:
        assert rows_of(dua("predict", tmp_path / "mine", pictures / "red0.png").out)[0]["label"] == "rose"
    else:
        assert (outcome.status, "give one from `dua merge`" in outcome.err) == (1, True)


def test_stated_classes_are_the_only_answers_until_the_next_adaptation(device, dua, tmp_path):
    def answers():
        return {row["label"] for row in rows_of(dua("predict", tmp_path / "mine", device / "test").out)}

    assert (
        "only among 1, 4, 7"
        in dua("adapt", device / "model", "--classes=7, 1", "--classes=4", "-o", tmp_path / "mine").err
    )
    assert answers() == set("147")
    dua("adapt", tmp_path / "mine", device / "pile", "-o", tmp_path / "mine")
    assert len(answers()) == 10
    assert "has no class 'cat'" in dua("adapt", device / "model", "--classes", "cat", "-o", tmp_path / "mine").err


def test_predict_gives_the_same_in_every_form_and_for_pictures_in_memory(device, model, dua):
    files = sorted((device / "test/7").iterdir())[:3]
    plain, wide = (rows_of(dua("predict", device / "model", *files, *more).out) for more in ([], ["--top", "2"]))
    assert list(wide[0]) == ["path", "label", "confidence", "label_2", "confidence_2"]
    assert [dict(list(row.items())[:3]) for row in wide] == plain
    objects = json.loads(dua("predict", device / "model", *files, "--top", "99", "--json").out)
    assert [(o["top"][1]["label"], len(o["top"])) for o in objects] == [(row["label_2"], 10) for row in wide]
    images = [Image.open(path) for path in files]
    for given in (images, np.stack(images), [np.asarray(images[0].convert("RGB")), files[1], images[2]]):
        found = list(api.predict(model, given))
        assert [(p.label, round(p.confidence, 6)) for p in found] == [(o["label"], o["confidence"]) for o in objects]
    assert [p.path for p in found] == [0, files[1], 2]
    assert next(api.predict(model, Image.new("RGB", (300, 200), "white"))).confidence == 0
    with pytest.raises(DuaError, match="give uint8"):
        list(api.predict(model, np.zeros((28, 28))))


def test_evaluate_counts_as_one_would_by_hand(device, model):
    pairs = [(p.path.parent.name, p.label) for p in api.predict(model, device / "test")]
    result = api.evaluate(model, device / "test")
    assert result.accuracy == np.mean([true == found for true, found in pairs]) < 1
    assert result.recall["7"] == pairs.count(("7", "7")) / 20
    worst = result.confusions[0]
    assert worst.count == pairs.count((worst.label, worst.taken_for))
    assert worst.count == max(pairs.count(pair) for pair in pairs if pair[0] != pair[1])


def test_a_taught_model_with_odd_tensors_is_refused(device, model, tmp_path):
    for change in (lambda a, _: a.update({"lessons/labels": np.array([10])}), lambda a, _: a.pop("fit/pushes")):
        api.teach(model, device / "pile/3/0.png", "3").save(tmp_path / "mine")
        rewrite(tmp_path / "mine", change)
        with pytest.raises(DuaError, match="mine is damaged"):
            api.Model.load(tmp_path / "mine")


@pytest.fixture
def table(tmp_path):
    for name in ("a, b.png", "é.png"):
        (tmp_path / name).touch()
    return tmp_path / "labels.csv"


@pytest.mark.parametrize(
    "text",
    [
        'path,label,confidence\n"a, b.png",cat,0.5\né.png,\'=1,0.5\n',
        "\ufeffsep=;\r\nMy labels;;\r\n;;\r\n Label ;note;PATH\r\ncat ;;a, b.png\r\n;;\r\n=1;x;é.png\r\n;;other.png",
        "path\tlabel\ra, b.png\tcat\rpath\tlabel\ré.png\t=1\r./e\u0301.png\t=1",
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(table, text):
    table.write_bytes(text.encode())
    assert read_labels(table) == {table.with_name("a, b.png"): "cat", table.with_name("é.png"): "=1"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path,label\né.png,cat".encode("utf-16"), "UTF-8"),
        ('path,label\n"a, b.png",café'.encode("cp1252"), "line 2: the label .* UTF-8"),
        (b"path,label\na, b.png,cat", "line 2: more cells"),
        (b"path,label\ngone.png,cat", "line 2: there is no file 'gone.png'"),
        ("path,label\né.png,cat\né.png,dog".encode(), "'dog' here and 'cat' on line 2"),
        (b"path,label\n", "no labelled picture"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_its_cause(table, content, cause):
    table.write_bytes(content)
    with pytest.raises(DuaError, match=cause):
        read_labels(table)


def test_a_label_that_a_spreadsheet_reshaped_keeps_its_class():
    classes = ("007", "true", "big cat", "a", "1", "01")
    assert [class_named(label, classes) for label in ("7", "TRUE", "Big  Cat", "A", "01")] == [*classes[:3], "A", "01"]
    with pytest.raises(DuaError, match="could mean '1' or '01'"):
        class_named("1.0", classes)
