"""Files are written whole, and damage is refused by name."""

import os
import shutil
import signal
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dua import api
from dua.base.errors import DuaError
from dua.base.writing import replacing
from dua.device.sending import make_upload
from tests.support import released_again, shell

UPLOAD = api.Upload("0" * 64, {"units": np.ones(100_000, np.float32)}, None)
PREAMBLE = (
    "import os, resource, signal, numpy; from dua.base.errors import reported; from dua.protocol.upload import *\n"
)
SAVE = "with reported(): Upload('0' * 64, {'units': numpy.ones(100_000)}, None).save('out/upload')"


@pytest.fixture(scope="module")
def stored(specialised, thesis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    for name, learned in (("specialised", specialised), ("thesis", thesis)):
        shutil.copytree(learned.folder, folder / name)
    upload = make_upload(specialised.release.device, specialised.users["angles"]["pile"], api.Privacy(), 0)
    upload.save(folder / "upload")
    specialised.server.personalise(upload).save(folder / "model")
    return folder


def open_all(folder):
    api.read_upload(folder / "upload", api.ServerRelease.load(folder / "specialised"))
    return api.ServerRelease.load(folder / "thesis"), api.Model.load(folder / "model")


@pytest.mark.parametrize("damage", ["zeroed end", "flipped bit", "header", "cut"])
@given(seed=st.integers(0, 10_000))
def test_damage_to_any_file_gets_one_line_that_names_it(stored, damage, seed):
    random = np.random.default_rng(seed)
    path = random.choice(sorted(path for path in stored.rglob("*") if path.is_file()))
    whole = path.read_bytes()
    damaged, start = bytearray(whole), 8 + int.from_bytes(whole[:8], "little")
    if damage == "zeroed end":
        kept = random.integers(start, len(whole.rstrip(b"\0")))
        damaged[kept:] = bytes(len(whole) - kept)
    elif damage == "cut":
        del damaged[random.integers(len(whole)) :]
    else:
        place = random.integers(start, len(whole)) if damage == "flipped bit" else random.integers(whole.index(b"}"))
        damaged[place] ^= 1 << random.integers(5)
    path.write_bytes(damaged)
    try:
        with pytest.raises(DuaError, match=path.name):
            open_all(stored)
    finally:
        path.write_bytes(whole)


@pytest.mark.parametrize("file", ["device/experts", "server/importance", "server/specialist1"])
def test_a_file_from_another_release_is_refused(specialised, default, file, tmp_path):
    release = released_again(specialised, tmp_path).folder
    other = (
        release / "server/specialist2.safetensors" if "specialist" in file else default.folder / f"{file}.safetensors"
    )
    shutil.copy(other, release / f"{file}.safetensors")
    with pytest.raises(DuaError, match=r"another release|different releases"):
        api.ServerRelease.load(release)


def test_the_umask_decides_who_can_read(tmp_path):
    before = os.umask(0o027)
    try:
        UPLOAD.save(tmp_path / "upload")
    finally:
        os.umask(before)
    assert (tmp_path / "upload").stat().st_mode & 0o777 == 0o640


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "model").write_text("old")

    def write_and_stop():
        with replacing(tmp_path / "model") as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_stop()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_next_write_clears_what_a_killed_one_left(tmp_path):
    killing = "os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)\n"
    assert shell(tmp_path, sys.executable, "-c", PREAMBLE + killing + SAVE, check=False).returncode == -signal.SIGKILL
    assert [path.suffix for path in (tmp_path / "out").iterdir()] == [".partial"]
    UPLOAD.save(tmp_path / "out/upload")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["upload"]


def test_a_write_without_room_gets_one_line_and_leaves_nothing(tmp_path):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
    done = shell(tmp_path, sys.executable, "-B", "-c", PREAMBLE + limit + SAVE, check=False)
    assert done.stderr == "error: cannot write out/upload: File too large\n"
    assert not list((tmp_path / "out").iterdir())
