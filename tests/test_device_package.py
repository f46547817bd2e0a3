"""The wheel `dua-device`, in an environment that has nothing else but its dependencies."""

import csv
import io
import json
import shutil
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from tests.support import ROOT, released_again, shell, write_collection

PACKAGING = ROOT / "packaging/device"


def declared(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]


def closure(requirements, extras=()):
    """The installed distributions that these requirements need, directly or not."""
    found = {}
    for wanted in map(Requirement, requirements):
        if not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            package = distribution(wanted.name)
            found |= {package.name: package} | closure(package.requires or (), wanted.extras)
    return found


def pip(env, *arguments):
    return shell(env, sys.executable, "-m", "pip", "--python", env / "bin/python", *arguments).stdout


def install(env, wheel, *options):
    pip(env, "install", "--no-index", "--no-compile", *options, wheel)


def empty_environment(env):
    """With links to the device's dependencies, so that the test needs no index."""
    shell(env.parent, sys.executable, "-m", "venv", "--without-pip", env)
    site = next(env.glob("lib/*/site-packages"))
    for package in closure(declared(PACKAGING)).values():
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(package.locate_file(name))
    return env


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    for source in (ROOT, PACKAGING):
        shell(source, sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder)
    return {name: next(folder.glob(f"{name.replace('-', '_')}-*.whl")) for name in ("dua", "dua-device")}


@pytest.fixture(scope="module")
def env(wheels, tmp_path_factory):
    env = empty_environment(tmp_path_factory.mktemp("device") / "env")
    install(env, wheels["dua-device"])
    return env


def test_it_needs_nothing_that_the_full_package_lacks_and_nothing_under_the_gpl():
    assert set(declared(PACKAGING)) < set(declared(ROOT))
    packages = closure(declared(PACKAGING))
    assert not {"torch", "dvc", "onnx", "requests"} & set(packages)
    for name, package in packages.items():
        terms = [package.metadata.get("License-Expression", ""), *package.metadata.get_all("Classifier", [])]
        assert not [term for term in terms if "GPL" in term.replace("LGPL", "")], name


def test_the_tutorials_steps_on_a_device(env, specialised, dua, tmp_path):
    def device(*arguments):
        return shell(tmp_path, env / "bin/dua", *arguments).stdout

    layers = specialised.release.device.stem.program.linear_layers().values()
    release = released_again(specialised, tmp_path / "release", quantised=list(layers)).folder
    shutil.copytree(release / "device", tmp_path / "received")
    for name, start in (("anna", 5000), ("anna_new", 6000)):
        write_collection(tmp_path / name, "angles", start, 150)

    device("importance", "received", "anna", "-o", "inbox/anna.safetensors")
    assert dua("merge", release, tmp_path / "inbox", "-o", tmp_path / "received", "--thin").status == 0
    mine = "received/mine.safetensors"
    device("adapt", "received/anna.safetensors", "anna", "-o", mine)
    asked = [row["path"] for row in csv.DictReader(io.StringIO(device("ask", mine, "anna")))]
    (tmp_path / "labels.csv").write_text("path,label\n" + "".join(f"{p},{Path(p).parent.name}\n" for p in asked))
    device("teach", mine, "labels.csv", "-o", mine)
    predicted = list(csv.DictReader(io.StringIO(device("predict", mine, "anna_new"))))
    accuracy = np.mean([Path(row["path"]).parent.name == row["label"] for row in predicted])
    assert json.loads(device("evaluate", mine, "anna_new", "--json"))["accuracy"] == accuracy > 0.8

    script = (
        f"from dua import api; print(next(api.predict(api.Model.load({mine!r}), 'anna_new')).label, api.importance)"
    )
    assert shell(tmp_path, env / "bin/python", "-c", script).stdout.startswith(predicted[0]["label"])


@pytest.mark.parametrize(
    "command",
    [
        "init study",
        "merge default/release -o {out}",
        "export default/model.safetensors -o {out}",
        "scrape -o {out} --contact me",
        "predict default/model.safetensors pictures",
        "importance thesis/release pictures -o {out}",
    ],
)
def test_what_needs_the_full_package_says_so_in_one_line(env, command, tmp_path):
    arguments = [word.format(out=tmp_path / "out") for word in command.split()]
    done = shell(ROOT / "tests/format1", env / "bin/dua", *arguments, check=False)
    (line,) = done.stderr.splitlines()
    assert "needs the full package `dua`" in line
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])


@pytest.mark.parametrize(("removed", "kept"), [("dua", "dua-device"), ("dua-device", "dua")])
def test_both_packages_share_an_environment_and_either_can_go(wheels, removed, kept, tmp_path):
    env = empty_environment(tmp_path / "env")

    def package_in_use():
        return shell(tmp_path, env / "bin/python", "-c", "import dua.api; print(dua.api.__file__)").stdout

    for name in (removed, kept):
        install(env, wheels[name], "--no-deps")
    assert "dua_device" not in package_in_use()
    pip(env, "uninstall", "--yes", removed)
    assert ("dua_device" in package_in_use()) == (kept == "dua-device")
    assert "predict" in shell(tmp_path, env / "bin/python", "-m", "dua", "--help").stdout
