import csv
import io
import json
import shutil
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import save_file

from dua import api
from dua.base import tensorfile
from dua.device.sending import make_upload
from dua.protocol.upload import UploadHeader
from tests.support import released_again, rewrite, shell, write_digits

NAMES = {digit: str(digit) for digit in range(10)}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("secret diary"), NAMES, 6, "test")


def share_right(printed):
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert list(rows[0]) == ["path", "label", "confidence"]
    return np.mean([row["path"].split("/")[-2] == row["label"] for row in rows])


def test_two_parties_pass_only_release_upload_and_model(default, scans, tmp_path):
    server, device = tmp_path / "server", tmp_path / "device"
    shutil.copytree(default.folder, server / "release")
    shutil.copytree(scans, device / "photos")

    shutil.copytree(server / "release/device", device / "received")
    shell(device, "dua", "importance", "received", "photos", "-o", "upload")
    shutil.move(device / "upload", server)
    shell(server, "dua", "merge", "release", "upload", "-o", "model")
    shutil.move(server / "model", device)
    shutil.rmtree(server)
    shell(device, "dua", "adapt", "model", "photos", "-o", "mine")
    assert share_right(shell(device, "dua", "predict", "mine", "photos").stdout) >= 0.95


@pytest.mark.parametrize(("name", "vector"), [("per_unit", "units"), ("thesis", "units"), ("specialised", "counts")])
def test_an_upload_tells_nothing_but_its_noisy_vector(name, vector, request, dua, scans, tmp_path):
    folder = request.getfixturevalue(name).folder
    for upload, images in (("many", scans), ("one", scans / "3/3-0.png")):
        assert dua("importance", folder, images, "-o", tmp_path / upload).status == 0
    (header, many), (same_header, one) = (tensorfile.load(tmp_path / name, UploadHeader) for name in ("many", "one"))
    assert header == same_header
    assert header.protection.privacy == api.Privacy()
    assert list(many) == list(one) == [vector]
    assert (
        (tmp_path / "many").stat().st_size
        == (tmp_path / "one").stat().st_size
        < (2000 if vector == "counts" else 50_000)
    )


def test_where_no_upload_could_help_it_is_empty_and_free(default, dua, scans, tmp_path):
    assert "spent no privacy" in dua("importance", default.folder, scans, "-o", tmp_path / "many").err
    dua("importance", default.folder, scans / "3/3-0.png", "--unprotected", "-o", tmp_path / "one")
    assert (tmp_path / "many").read_bytes() == (tmp_path / "one").read_bytes()
    assert not (tmp_path / "privacy.json").exists()
    dua("merge", default.folder, tmp_path / "many", "-o", tmp_path / "own")
    dua("merge", default.folder, "-o", tmp_path / "generic")
    assert (tmp_path / "own").read_bytes() == (tmp_path / "generic").read_bytes()


@pytest.mark.parametrize(
    "settings",
    [{"seed": 1}, {"merge": {"weights": "mean"}}, {"merge": {"sharpness": 1}}]
    + [
        {"head": {key: value}}
        for key, value in {"config": 1, "epochs": 1, "rate": 0.1, "batch": 99, "smoothing": 0, "draws": 1}.items()
    ],
)
def test_each_setting_of_serving_travels_with_the_release(per_unit, dua, settings, tmp_path):
    changed = released_again(per_unit, tmp_path / "release", **settings)
    assert dua("merge", changed.folder, "-o", tmp_path / "model").status == 0
    served = api.Model.load(tmp_path / "model").head.weight
    assert np.array_equal(served, changed.server.personalise().head.weight.detach())
    assert not np.array_equal(served, per_unit.server.personalise().head.weight.detach())


def test_a_trailing_slash_means_a_folder(default, dua, scans, tmp_path):
    dua("importance", default.folder, scans, "-o", f"{tmp_path}/sent/")
    dua("merge", default.folder, tmp_path / "sent/upload.safetensors", "-o", f"{tmp_path}/own/")
    dua("merge", default.folder, "-o", f"{tmp_path}/generic/")
    dua("adapt", tmp_path / "generic/model.safetensors", scans, "-o", f"{tmp_path}/adapted/")
    written = {str(path.relative_to(tmp_path).with_suffix("")) for path in tmp_path.rglob("*") if path.is_file()}
    assert written == {"sent/upload", "own/upload", "generic/model", "adapted/model"}


@pytest.mark.parametrize("output", ["precious", "precious/upload", "privacy.json", "x" * 300])
def test_an_upload_that_cannot_be_written_is_not_charged(specialised, dua, scans, output, tmp_path):
    (tmp_path / "precious").write_text("mine")
    outcome = dua("importance", specialised.folder, scans / "1", "-o", tmp_path / output)
    assert (outcome.status, len(outcome.err.splitlines())) == (1, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["precious"]


def test_an_upload_that_cannot_be_charged_is_not_written(specialised, dua, scans, tmp_path):
    (tmp_path / "precious").write_text("mine")
    options = ("--record", tmp_path / "precious/record", "-o", tmp_path / "upload")
    assert dua("importance", specialised.folder, scans / "1", *options).status == 1
    assert [path.name for path in tmp_path.iterdir()] == ["precious"]


def test_the_budget_refuses_until_told_otherwise(specialised, dua, scans, tmp_path):
    command = ("importance", specialised.folder, scans / "1", "--epsilon", "2.5", "-o")
    assert dua(*command, tmp_path / "first").status == 0
    assert "past the budget" in dua(*command, tmp_path / "second").err
    assert not (tmp_path / "second").exists()
    assert dua(*command, tmp_path / "second", "--budget", "5").status == 0
    assert len(json.loads((tmp_path / "privacy.json").read_text())["uploads"]) == 2


def rewritten(change, sign=True):
    return lambda path: rewrite(path, lambda arrays, header: change(arrays, header, next(iter(arrays))), sign)


DAMAGE = {
    "another release": rewritten(lambda _, header, __: header.update(release="0" * 64)),
    "wrong shapes": rewritten(lambda arrays, _, name: arrays.update({name: arrays[name][1:].copy()})),
    "types": rewritten(lambda arrays, _, name: arrays.update({name: arrays[name].astype(np.float16)})),
    "NaN": rewritten(lambda arrays, _, name: arrays[name].fill(np.nan)),
    "infinite": rewritten(lambda arrays, _, name: arrays[name].fill(np.inf)),
    "too large": rewritten(lambda arrays, _, name: arrays[name].fill(1e30)),
    "too small": rewritten(lambda arrays, _, name: arrays[name].fill(-1e3)),
    "protection.privacy": rewritten(lambda _, header, __: header.update(protection={"noise": "a lot"})),
    "protection.noise": rewritten(lambda _, header, __: header.update(protection={"privacy": {}, "noise": 1e300})),
    "upgrade dua": rewritten(lambda _, header, __: header.update(format_version=99)),
    "no dua upload": lambda path: save_file({"units": torch.zeros(3, dtype=torch.bfloat16)}, path),
    "checksum": rewritten(lambda arrays, _, name: arrays[name].fill(0.5), sign=False),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "larger than any": lambda path: path.write_bytes(bytes(8_000_000)),
}


@pytest.mark.parametrize("epsilon", [1, None])
def test_bad_uploads_are_refused_by_name_and_the_rest_merged(per_unit, dua, epsilon, tmp_path):
    upload = make_upload(per_unit.release.device, per_unit.users["mnist"]["pile"], api.Privacy(epsilon=epsilon), 0)
    upload.save(tmp_path / "inbox/05 good")
    for index, damage in enumerate(DAMAGE.values()):
        upload.save(tmp_path / f"inbox/{index:02} bad")
        damage(tmp_path / f"inbox/{index:02} bad")
    outcome = dua("merge", per_unit.folder, tmp_path / "inbox", "-o", tmp_path / "models")
    for index, (cause, line) in enumerate(zip(DAMAGE, outcome.err.splitlines()[:-1], strict=True)):
        assert f"{index:02} bad" in line
        assert cause in line
    assert (outcome.status, [path.name for path in (tmp_path / "models").iterdir()]) == (1, ["05 good"])


def test_an_accepted_but_hostile_upload_leaves_a_working_model(per_unit, dua, scans, tmp_path):
    upload = make_upload(per_unit.release.device, per_unit.users["mnist"]["pile"], api.Privacy(), 0)
    upload.values["units"][:] = 10 * (
        np.arange(3072) < 1024
    )  # all weight on the first expert, which knows three classes
    hostile = api.Upload(upload.release, upload.values, upload.protection.model_copy(update={"noise": 1e-30}))
    hostile.save(tmp_path / "upload")
    assert dua("merge", per_unit.folder, tmp_path / "upload", "-o", tmp_path / "model").status == 0
    assert share_right(dua("predict", tmp_path / "model", scans).out) >= 0.95


def test_a_batch_resumes_and_redoes_only_what_changed(per_unit, dua, tmp_path):
    def send(user, seed):
        pile = per_unit.users["mnist"]["pile"]
        make_upload(per_unit.release.device, pile, api.Privacy(), seed).save(tmp_path / "inbox" / user / "upload")

    for seed, user in enumerate("abc"):
        send(user, seed)
    targets = {tmp_path / "inbox" / user / "upload": tmp_path / "models" / user / "upload" for user in "abc"}
    interrupted = api.merge_uploads(per_unit.server, targets)
    next(interrupted), next(interrupted)
    send("b", 9)
    outcome = dua("merge", per_unit.folder, tmp_path / "inbox", "-o", tmp_path / "models")
    assert "2 merged, 1 already done" in outcome.err
    dua("merge", per_unit.folder, tmp_path / "inbox/b/upload", "-o", tmp_path / "alone")
    assert (tmp_path / "alone").read_bytes() == (tmp_path / "models/b/upload").read_bytes()


def test_the_python_api_and_onnx_agree_with_the_command(default, dua, scans, tmp_path):
    upload = api.importance(api.Release.load(default.folder), scans)
    model = api.Server.of(api.ServerRelease.load(default.folder)).personalise(upload)
    model = api.adapt(model, write_digits(tmp_path / "fours", {4: "4"}, 30, "test"))
    model = api.teach(model, write_digits(tmp_path / "lessons", {7: "7", 9: "nine"}, 3))
    assert model.personal.facts.taste
    model.save(tmp_path / "model")
    predictions = list(api.predict(model, scans))
    rows = list(csv.DictReader(io.StringIO(dua("predict", tmp_path / "model", scans).out)))
    assert [row["label"] for row in rows] == [prediction.label for prediction in predictions]

    assert dua("export", tmp_path / "model", "-o", tmp_path / "model.onnx").status == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    pixels = np.stack([api.read_image(p.path, model.stem.architecture.preprocessing) for p in predictions])
    confidences = session.run(None, {"pixels": pixels})[0].max(1)
    np.testing.assert_allclose(confidences, [prediction.confidence for prediction in predictions], atol=1e-3)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == [*model.classes, "nine"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict missing scans", "missing is not a file"),
        ("predict precious scans", "no dua model"),
        ("predict release/device/experts.safetensors scans", "is a dua release file"),
        ("importance scans scans -o upload", "scans is no release"),
        ("importance release nowhere -o upload", "nowhere does not exist"),
        ("importance release empty -o upload", "no readable image"),
        ("importance release scans -o precious", "exists and is no dua upload"),
        ("importance release scans -o upload --epsilon nan", "epsilon"),
        ("importance release scans", "--output"),
        ("merge release/device precious -o model", "only the devices' part"),
        ("merge release empty -o models", "is empty"),
        ("merge release precious precious -o precious", "a folder is needed"),
        ("merge release -o precious", "exists and is no dua model"),
        ("export precious -o precious", "no .onnx file"),
        ("init .", "never overwrites"),
        ("init new --images scans --images scans", "given twice"),
        ("init new --images empty", "no subfolders"),
        ("init scans/new --images scans", "cannot lie inside"),
        ("init new --images scans --from release/device", "no whole release"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(default, dua, scans, command, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, target in (("release", default.folder), ("scans", scans)):
        (tmp_path / name).symlink_to(target)
    for name in ("empty", "data"):
        (tmp_path / name).mkdir()
    (tmp_path / "precious").write_text("mine")
    outcome = dua(*command.split())
    (line,) = outcome.err.splitlines()
    assert outcome.status
    assert line.startswith("error: ")
    assert cause in line
    assert {path.name for path in tmp_path.iterdir()} == {"release", "scans", "empty", "data", "precious"}
    assert (tmp_path / "precious").read_text() == "mine"


@pytest.mark.parametrize("command", ["", "init", "importance", "merge", "adapt", "predict", "export", "scrape"])
def test_help_has_an_example_and_imports_nothing_heavy(command, tmp_path):
    done = shell(tmp_path, sys.executable, "-X", "importtime", "-m", "dua", *command.split(), "--help")
    assert f"  dua {command}" in done.stdout.split("Example")[1]
    assert not {"torch", "numpy", "PIL"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
