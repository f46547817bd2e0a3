"""Every mutation of a file that we parse gives a result or one clear line. FUZZ_ROUNDS sets how many are tried."""

import json
import os
import random
import shutil

import numpy as np
import pytest

from dua import api
from dua.base.errors import DuaError
from dua.data.collection import read_collection
from dua.data.sets.numbers import read_idx
from dua.data.web.manifest import Manifest, Photograph, read_manifest
from dua.device.budget import Budget
from dua.images.decode import decode
from dua.server.inbox import read_upload
from tests.support import photograph, rewrite, save, write_idx

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 30))
ODD_VALUES = [None, True, -1, 0, 2, 10**9, 10**400, 1e308, 1e-320, float("nan"), "", "x\n\ud800", "../a", [], [[]], {}]
ODD_BYTES = [b"\0", b"\xff\xff\xff\x7f", b"\xff" * 4, b'"', b"\r", b"\n", b";", b",", b"\xef\xbb\xbf", b"[" * 2000]


def mutated_bytes(content, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, min(len(content), chance.choice([30, 300, 10**9])))
        piece = chance.choice([*ODD_BYTES, b"", chance.randbytes(2), content[:at]])
        content = content[:at] + piece + content[at + chance.choice([0, 1, len(piece), len(content)]) :]
    return content


def mutate_json(value, chance):
    """Change, repeat or drop one member, at a random depth."""
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], dict | list) and chance.random() < 0.8:
        mutate_json(value[key], chance)
    elif chance.random() < 0.8:
        value[key] = chance.choice([*ODD_VALUES, chance.choice(list(value))])
    elif isinstance(value, list) and chance.random() < 0.5:
        value.append(value[key])
    else:
        del value[key]


def spoil_bytes(path, chance):
    path.write_bytes(mutated_bytes(path.read_bytes(), chance))


def spoil_json(path, chance):
    mutate_json(value := json.loads(path.read_bytes()), chance)
    path.write_text(json.dumps(value))


def spoil_header(path, chance):
    """With a checksum that fits, so that the mutation reaches the parser."""
    rewrite(path, lambda _, header: mutate_json(header, chance))


def fuzz(path, use, *spoilers, rounds=ROUNDS):
    use(path)
    whole, refused = path.read_bytes(), 0
    for seed in range(rounds):
        path.write_bytes(whole)
        spoilers[seed % len(spoilers)](path, random.Random(seed))
        try:
            use(path)
        except DuaError as error:
            refused += 1
            assert len(str(error)) < 10_000, seed  # noqa: PT017
    assert refused


@pytest.mark.parametrize("name", ["digits", "digits.gz"])
def test_idx(name, tmp_path):
    write_idx(tmp_path / name, np.arange(60, dtype=np.uint8).reshape(5, 4, 3))
    fuzz(tmp_path / name, lambda path: read_idx(path, 3), spoil_bytes, rounds=5 * ROUNDS)


def test_manifests(tmp_path):
    entry = Photograph(category="bar", title="t", address="a", page="p", licence="l", author="a", sha256="0" * 64)
    (tmp_path / "web.json").write_text(Manifest(api="a", contact="c", pause=1, photographs=[entry]).model_dump_json())
    fuzz(tmp_path / "web.json", read_manifest, spoil_bytes, spoil_json, rounds=5 * ROUNDS)


def test_tables_of_labels(tmp_path):
    for name in ("a, b.png", "c.png"):
        (tmp_path / name).touch()
    (tmp_path / "labels.csv").write_text('path,label,split\n"a, b.png",cat,train\nc.png,007,test\n')
    fuzz(tmp_path / "labels.csv", read_collection, spoil_bytes, rounds=5 * ROUNDS)


def test_privacy_records(tmp_path):
    budget = Budget(record=tmp_path / "record.json")
    for _ in range(2):
        budget.spend(api.Privacy(), "release")

    def use(_):
        assert 0.4 < budget.check(api.Privacy(), "release").spent <= budget.limit

    fuzz(budget.path, use, spoil_bytes, spoil_json, spoil_json, rounds=2 * ROUNDS)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_pictures(kind, tmp_path):
    picture = photograph(0).convert("F" if kind == "TIFF" else "RGB")
    fuzz(save(picture, tmp_path / "picture", kind), lambda path: decode(path, 8), spoil_bytes)


def test_headers_of_models(specialised, tmp_path):
    pictures = [photograph(seed) for seed in range(4)]
    specialised.server.personalise(None).save(tmp_path / "model")
    api.teach(api.Model.load(tmp_path / "model"), pictures, list("aabb")).save(tmp_path / "model")
    fuzz(tmp_path / "model", lambda path: list(api.predict(api.Model.load(path), pictures[0])), spoil_header)


def test_headers_of_releases_and_uploads(specialised, tmp_path):
    shutil.copytree(specialised.folder / "device", tmp_path / "device")

    def upload(_):
        return api.importance(api.Release.load(tmp_path), photograph(0), api.Privacy(epsilon=None), Budget(np.inf))

    upload(None).save(tmp_path / "upload")
    fuzz(tmp_path / "upload", lambda path: read_upload(path, specialised.release), spoil_header, spoil_bytes)
    fuzz(next((tmp_path / "device").iterdir()), upload, spoil_header)
