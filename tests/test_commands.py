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
from dua.base import files
from dua.device.sending import make_upload
from tests.support import shell, write_digits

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


@pytest.mark.parametrize("name", ["default", "thesis"])
def test_an_upload_tells_nothing_but_its_noisy_vector(name, request, dua, scans, tmp_path):
    folder = request.getfixturevalue(name).folder
    for upload, images in (("many", scans), ("one", scans / "3/3-0.png")):
        assert dua("importance", folder, images, "-o", tmp_path / upload).status == 0
    (many, header), (one, same_header) = (files.load(tmp_path / upload, "upload") for upload in ("many", "one"))
    assert header == same_header
    assert header["protection"]["privacy"] == {"epsilon": 1, "delta": 1e-5, "per_class": 1}
    assert list(many) == list(one) == ["units"]
    assert (tmp_path / "many").stat().st_size == (tmp_path / "one").stat().st_size < 50_000


def test_the_budget_refuses_until_told_otherwise(default, dua, scans, tmp_path):
    command = ("importance", default.folder, scans / "1", "--epsilon", "2.5", "-o")
    assert dua(*command, tmp_path / "first").status == 0
    assert "past the budget" in dua(*command, tmp_path / "second").err
    assert not (tmp_path / "second").exists()
    assert dua(*command, tmp_path / "second", "--budget", "5").status == 0
    assert len(json.loads((tmp_path / "privacy.json").read_text())["uploads"]) == 2


def test_a_thesis_release_gives_stacked_heads_and_says_so(thesis, dua, scans, tmp_path):
    dua("importance", thesis.folder, scans, "--unprotected", "-o", tmp_path / "upload")
    assert "stacked heads" in dua("merge", thesis.folder, tmp_path / "upload", "-o", tmp_path / "model").err
    assert "stays as it is" in dua("adapt", tmp_path / "model", scans, "-o", tmp_path / "model").err
    assert share_right(dua("predict", tmp_path / "model", scans).out) > 0.3


def rewritten(change):
    def damage(path):
        arrays, header = files.load(path, "upload")
        name = next(iter(arrays))
        change(arrays, header, name)
        save_file({key: torch.as_tensor(value) for key, value in arrays.items()}, path, {"dua": json.dumps(header)})

    return damage


DAMAGE = {
    "another release": rewritten(lambda _, header, __: header.update(release="0" * 64)),
    "wrong shapes": rewritten(lambda arrays, _, name: arrays.update({name: arrays[name][1:].copy()})),
    "types": rewritten(lambda arrays, _, name: arrays.update({name: arrays[name].astype(np.float16)})),
    "NaN": rewritten(lambda arrays, _, name: arrays[name].fill(np.nan)),
    "infinite": rewritten(lambda arrays, _, name: arrays[name].fill(np.inf)),
    "too large": rewritten(lambda arrays, _, name: arrays[name].fill(1e30)),
    "too small": rewritten(lambda arrays, _, name: arrays[name].fill(-1e3)),
    "no valid protection": rewritten(lambda _, header, __: header.update(protection={"noise": "a lot"})),
    "valid protection": rewritten(lambda _, header, __: header.update(protection={"privacy": {}, "noise": 1e300})),
    "upgrade dua": rewritten(lambda _, header, __: header.update(format_version=99)),
    "no dua upload": lambda path: save_file({"units": torch.zeros(3, dtype=torch.bfloat16)}, path),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "larger than any": lambda path: path.write_bytes(bytes(8_000_000)),
}


@pytest.mark.parametrize("epsilon", [1, None])
def test_bad_uploads_are_refused_by_name_and_the_rest_merged(default, dua, epsilon, tmp_path):
    upload = make_upload(default.release.device, default.users["mnist"]["pile"], api.Privacy(epsilon=epsilon), 0)
    upload.save(tmp_path / "inbox/05 good")
    for index, damage in enumerate(DAMAGE.values()):
        upload.save(tmp_path / f"inbox/{index:02} bad")
        damage(tmp_path / f"inbox/{index:02} bad")
    outcome = dua("merge", default.folder, tmp_path / "inbox", "-o", tmp_path / "models")
    for index, (cause, line) in enumerate(zip(DAMAGE, outcome.err.splitlines()[:-1], strict=True)):
        assert f"{index:02} bad" in line
        assert cause in line
    assert (outcome.status, [path.name for path in (tmp_path / "models").iterdir()]) == (1, ["05 good"])


def test_an_accepted_but_hostile_upload_leaves_a_working_model(default, dua, scans, tmp_path):
    upload = make_upload(default.release.device, default.users["mnist"]["pile"], api.Privacy(), 0)
    upload.values["units"].fill_(0)[:1024] = 10  # all weight on the first expert, which knows three classes
    hostile = api.Upload(upload.release, upload.values, upload.protection.model_copy(update={"noise": 1e-30}))
    hostile.save(tmp_path / "upload")
    assert dua("merge", default.folder, tmp_path / "upload", "-o", tmp_path / "model").status == 0
    assert share_right(dua("predict", tmp_path / "model", scans).out) >= 0.95


def test_a_batch_resumes_and_redoes_only_what_changed(default, dua, tmp_path):
    def send(user, seed):
        pile = default.users["mnist"]["pile"]
        make_upload(default.release.device, pile, api.Privacy(), seed).save(tmp_path / "inbox" / user / "upload")

    for seed, user in enumerate("abc"):
        send(user, seed)
    targets = {tmp_path / "inbox" / user / "upload": tmp_path / "models" / user / "upload" for user in "abc"}
    interrupted = api.merge_uploads(default.server, targets)
    next(interrupted), next(interrupted)
    send("b", 9)
    outcome = dua("merge", default.folder, tmp_path / "inbox", "-o", tmp_path / "models")
    assert "2 merged, 1 already done" in outcome.err
    dua("merge", default.folder, tmp_path / "inbox/b/upload", "-o", tmp_path / "alone")
    assert (tmp_path / "alone").read_bytes() == (tmp_path / "models/b/upload").read_bytes()


def test_the_python_api_and_onnx_agree_with_the_command(default, dua, scans, tmp_path):
    upload = api.importance(api.Release.load(default.folder), scans)
    model = api.Server.of(api.ServerRelease.load(default.folder)).personalise(upload)
    model = api.adapt(model, write_digits(tmp_path / "fours", {4: "4"}, 30, "test"))
    assert model.correction
    model.save(tmp_path / "model")
    predictions = list(api.predict(model, scans))
    rows = list(csv.DictReader(io.StringIO(dua("predict", tmp_path / "model", scans).out)))
    assert [row["label"] for row in rows] == [prediction.label for prediction in predictions]

    assert dua("export", tmp_path / "model", "-o", tmp_path / "model.onnx").status == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    pixels = np.stack([api.read_image(p.path, model.stem.architecture.preprocessing) for p in predictions])
    confidences = session.run(None, {"pixels": pixels})[0].max(1)
    np.testing.assert_allclose(confidences, [prediction.confidence for prediction in predictions], atol=1e-3)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(model.classes)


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
        ("export precious -o precious", "no .onnx file"),
        ("init .", "never overwrites"),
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
