"""Print the table of docs/speed.md. Each measurement is a process of its own, for its peak memory."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).parent.parent
FORMAT_1 = "d8eb3a2"  # the commit of that release


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    lines: list[tuple[float, str]]


def measure(*command: object, folder: str = ".") -> Measured:
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert process.stdout
    lines = [(time.perf_counter(), line) for line in process.stdout]
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n" + "".join(line for _, line in lines[-20:]))
    return Measured(time.perf_counter() - started, usage.ru_maxrss / 1024, [*lines, (time.perf_counter(), "")])


def module(name: str, *arguments: object) -> Measured:
    return measure(sys.executable, "-m", f"benchmarks.{name}", *arguments)


def case(name: str, side: str, size: int) -> Measured:
    measured = module("cases", name, side, size)
    return measured._replace(seconds=json.loads(measured.lines[-2][1])["seconds"])


def row(work: str, size: str, ours: Measured, baseline: Measured | None = None, remark: str = "") -> None:
    cells = [work, size, f"{ours.seconds:.3g}", f"{ours.megabytes:,.0f}", "", "", "", remark]
    if baseline:
        cells[4:7] = f"{baseline.seconds:.3g}", f"{baseline.megabytes:,.0f}", f"{baseline.seconds / ours.seconds:.1f}x"
    print(f"| {' | '.join(cells)} |", flush=True)


def same_values(ours: np.ndarray, baseline: np.ndarray) -> str:
    return f"relative difference {np.linalg.norm(ours - baseline) / np.linalg.norm(baseline):.0e}"


def same_accuracy(*sides: np.ndarray) -> str:
    """Each photograph's nearest other photograph should be of its class."""
    ours, baseline = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in sides)
    labels = np.sort(np.arange(len(ours)) % 4)
    hits = [np.mean(labels[(side @ side.T - 2 * np.eye(len(side))).argmax(1)] == labels) for side in (ours, baseline)]
    return f"cosine {(ours * baseline).sum(1).mean():.3f}; nearest neighbour {hits[0]:.0%} and {hits[1]:.0%}"


def pair(work: str, name: str, size: int, compare: Callable[..., str] | None = same_values) -> None:
    ours, baseline = case(name, "ours", size), case(name, "baseline", size)
    remark = compare(*(np.load(f"{name}-{side}.npy") for side in ("ours", "baseline"))) if compare else ""
    row(work, f"{size:,} images", ours, baseline, remark)


def experiment(study: str, targets: list[str], *settings: str) -> Measured:
    measure("dua", "init", study)
    return measure("dvc", "exp", "run", *targets, *(f"--set-param={setting}" for setting in settings), folder=study)


def needs(study: str) -> None:
    settings = {"thesis": "recipe=thesis", "units": "merge.rule=importance", "default": "recipe=default"}
    if not Path(study).exists():
        experiment(study, ["head@mnist" if study == "default" else "release"], settings[study])


def pipeline(_: argparse.Namespace) -> None:
    measure("dua", "init", "default")
    first, stages = measure("dvc", "repro", folder="default"), defaultdict(list)
    starts = [(at, line.split("'")[1]) for at, line in first.lines if line.startswith("Running stage")]
    for (at, name), (end, _next) in pairwise([*starts, first.lines[-1]]):
        stages[name.split("@")[0]].append(end - at)
    row(
        "`dvc repro`",
        "starter",
        first,
        remark=", ".join(f"{name} {len(t)}x{np.mean(t):.1f}" for name, t in stages.items()),
    )
    row("`dvc repro`, nothing changed", "starter", min(measure("dvc", "repro", folder="default") for _ in range(3)))
    row("`dua --help`", "", min(measure("dua", "--help") for _ in range(3)))


def thesis(options: argparse.Namespace) -> None:
    for size in (1000, 10_000) if options.numbers else ():
        settings = (
            "data=numbers",
            "recipe=thesis",
            f"data.root='{options.numbers}'",
            "unseen=[]",
            f"split.per_task={size}",
        )
        ours = experiment(f"numbers{size}", ["merge"], *settings)
        row(
            "thesis recipe, raw files to merges",
            f"{2 * size:,} a task",
            ours,
            module("plain_thesis", options.numbers, size),
        )


def importance(_: argparse.Namespace) -> None:
    needs("thesis")
    for size in (500, 5000):
        pair("importance, dense", "dense_importance", size)
    for size in (12, 120):
        pair("importance, ResNet-18", "convolutional_importance", size)


def tables(_: argparse.Namespace) -> None:
    needs("thesis")
    for size in (3000, 30_000):
        pair("six heads and all tables", "heads_and_tables", size, None)


def photographs(options: argparse.Namespace) -> None:
    for size in (8, 80):
        module("inputs", "camera", size, *([options.photos] if options.photos else []))
        pair("DINOv2 features of 12 MP JPEG files", "jpeg_features", size, same_accuracy)


def device(_: argparse.Namespace) -> None:
    needs("default")
    needs("units")
    model = "default/models/personal/mnist.safetensors"
    for size in (300, 3000):
        module("inputs", "scans", size)
        scans, label = f"scans{size}", f"{size:,} images"
        row("`dua importance`", label, measure("dua", "importance", "units/models/release", scans, "-o", "upload"))
        row("`api.importance`", label, case("api_importance", "ours", size))
        row("`dua adapt`", label, measure("dua", "adapt", model, scans, "-o", "adapted"))
        row("`api.adapt`", label, case("api_adapt", "ours", size))
        row("`dua predict`", label, measure("dua", "predict", model, scans))
        pair("`api.predict`", "api_predict", size)
    row("`dua export`", "", measure("dua", "export", model, "-o", "model.onnx"))


def package(options: argparse.Namespace) -> None:
    """The device's wheel in an empty environment, against the commands of format 1."""
    measure("hatchling", "build", "-t", "wheel", "-d", Path("wheel").resolve(), folder=str(ROOT / "packaging/device"))
    measure(sys.executable, "-m", "venv", "--without-pip", "env")
    measure(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", *Path("wheel").iterdir())
    every, opendp = (
        sum(path.stat().st_size for path in Path("env").glob(pattern) if path.is_file()) / 1e6
        for pattern in ("lib/**/*", "lib/**/opendp/**/*")
    )
    print(f"| installed | | | {every:.0f} | | | | {opendp:.0f} MB of it is OpenDP |")

    measure("git", "archive", "--prefix=old/", "-o", Path("old.tar").resolve(), FORMAT_1, "dua", folder=str(ROOT))
    measure("tar", "xf", "old.tar")
    old, new = ("env", "PYTHONPATH=old", sys.executable), ("env", "-u", "PYTHONPATH", "env/bin/dua")
    measure(*old, ROOT / "benchmarks/format1.py")
    photos = [options.photos] if options.photos else []
    for kind, count in (("pictures", 100), ("pictures", 1000), ("camera", 1), ("scans", 3000), ("scans", 30_000)):
        module("inputs", kind, count, *photos)
    models = {}
    for kind, source in (("photos", ["--images", "pictures100"]), ("digits", [])):
        measure("dua", "init", f"{kind}-study", *source)
        measure("dvc", "repro", "generic", folder=f"{kind}-study")
        models[kind] = f"{kind}-study/models/generic.safetensors"
    for kind, images, size, repeats in (
        ("photos", "camera1", "1 photograph of 12 MP", 5),
        ("photos", "pictures1000", "1,000 photographs", 1),
        ("digits", "scans3000", "3,000 scans", 3),
    ):
        sides = (*new, "predict", models[kind]), (*old, "-m", "dua", "predict", f"format1-{kind}")
        ours, baseline = (min(measure(*side, images) for _ in range(repeats)) for side in sides)
        row("`dua predict`", size, ours, baseline)
    row("`dua predict`", "100 photographs", measure(*new, "predict", models["photos"], "pictures100"))
    row("`dua predict`", "30,000 scans", measure(*new, "predict", models["digits"], "scans30000"))

    study = options.study or "photos-study"
    measure("dua", "merge", f"{study}/models/release", "-o", "thin", "--thin")
    print(f"| a thin model | {Path(study).name} | | {Path('thin').stat().st_size / 1e6:.1f} | | | | |")
    if options.study:
        print("".join(line for _, line in module("precision", study).lines), end="")


def merging(_: argparse.Namespace) -> None:
    for study, sizes in (("units", (100, 1000)), ("thesis", (1000, 10_000))):
        needs(study)
        for size in sizes:
            case("write_uploads", "ours" if study == "units" else "baseline", size)
            command = ("dua", "merge", f"{study}/models/release")
            calls = [measure(*command, f"{study}{size}/{u:05}.safetensors", "-o", f"merged/one{u}") for u in range(3)]
            each = min(calls)._replace(seconds=size * min(calls).seconds)
            batch = measure(*command, f"{study}{size}", "-o", "merged")
            row(
                f"`dua merge`, {study} release",
                f"{size:,} uploads",
                batch,
                each,
                "baseline: the best of 3 calls, multiplied",
            )
            shutil.rmtree("merged")
    row("`api.merge_uploads`, units release", "100 uploads", case("api_merge", "ours", 100))


def specialists(options: argparse.Namespace) -> None:
    if not options.specialised:
        return
    Path("specialised").symlink_to(options.specialised)
    ours, baseline = (case("merge_specialists", side, 1) for side in ("ours", "baseline"))
    remark = same_values(*(np.load(f"merge_specialists-{side}.npy") for side in ("ours", "baseline")))
    row("`Server.personalise`, specialists", "1 upload", ours, baseline, remark)
    for size in (1, 4, 40):
        case("write_counts", "ours", size)
        row(
            "`dua merge`, specialists",
            f"{size} uploads",
            measure("dua", "merge", "specialised", f"counts{size}", "-o", "merged"),
        )
        shutil.rmtree("merged")


def federation(_: argparse.Namespace) -> None:
    needs("default")
    for clients in (10, 100):
        row("FedAvg, 200 images a client", f"{clients} clients", case("fedavg", "ours", clients))


GROUPS = {
    f.__name__: f
    for f in (pipeline, thesis, importance, tables, photographs, device, package, merging, specialists, federation)
}


def main() -> None:
    def resolved(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--numbers", type=resolved, help="MNIST and SVHN in torchvision's layout, for the thesis rows")
    parser.add_argument("--photos", type=resolved, help="photographs, a subfolder per class; default: made-up ones")
    parser.add_argument("--specialised", type=resolved, help="a release with specialists, for the rows that merge them")
    parser.add_argument("--study", type=resolved, help="a finished study, for what its users lose to the runtime")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    options = parser.parse_args()
    print("| work | input | s | MB | baseline s | baseline MB | speed-up | |\n" + "| --- " * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as on users' machines
        os.environ |= {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1", "DUA_PRIVACY_RECORD": f"{folder}/privacy.json"}
        for name, group in GROUPS.items():
            if name in options.only:
                group(options)


if __name__ == "__main__":
    main()
