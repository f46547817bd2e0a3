"""Small data, models and studies that tests share."""

import gzip
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import torch
import yaml
from PIL import Image

from dua.base.examples import Examples
from dua.base.settings import Architecture, Profile, Task
from dua.data.sets.starter import read_starter
from dua.data.split import Splitter, present_tasks
from dua.experiments.parameters import Params
from dua.server.distortions import with_distortions
from dua.server.experts import train_expert
from dua.server.holdings import ServerRelease
from dua.server.memory import Memory
from dua.server.personalise import Server
from dua.server.starting import starting_model

ROOT = Path(__file__).parent.parent
starter = cache(read_starter)


def preset(group, name):
    return yaml.safe_load((ROOT / "presets" / group / f"{name}.yaml").read_text())


def recipe(name):
    return Params.model_validate(yaml.safe_load((ROOT / "params.yaml").read_text()) | preset("recipe", name))


@dataclass
class Learned:
    folder: Path
    release: ServerRelease
    server: Server
    tasks: list[dict[str, Examples]]
    pixels: dict[str, dict[str, Examples]]
    users: dict[str, dict[str, Examples]]


def learned(name, folder):
    """A recipe on the starter data, in three tasks."""
    params, groups = recipe(name), ("012", "345", "6789")
    tasks = present_tasks(starter(), [Task(name=f"t{c}", classes=tuple(c), after="any") for c in groups])
    splitter = Splitter(starter(), tasks, tuple("0123456789"), params.stem.digits.preprocessing, params.split, 0)
    images = {task: splitter.task(task) for task in tasks}
    model = starting_model(params.stem.digits, images["t012"]["train"].inputs, tuple("012"), 0)

    def encoded(parts):
        return {key: part.with_inputs(model.stem.encode(part.inputs)) for key, part in parts.items()}

    memory = Memory(params.memory.digits) if name == "default" else None
    training, experts, features = params.train.digits.model_copy(update={"epochs": 3}), [], []
    for task, parts in images.items():
        if memory:
            parts["train"] = with_distortions(parts["train"], 1, 0)
        features.append(encoded(parts))
        model, memory, _ = train_expert(model, task, *features[-1].values(), memory, training, 0)
        experts.append(model)
    past = memory or [task["train"] for task in features]
    ServerRelease.build(experts, past, params.importance, params.merge.sharpness, 0).save(folder)
    release = ServerRelease.load(folder)
    pixels = {user: splitter.user(user, Profile(source=user)) for user in ("rendered", "mnist")}
    pixels["optdigits"] = splitter.divide("optdigits", starter().unseen["optdigits"])
    return Learned(folder, release, Server.of(release), features, pixels, {u: encoded(p) for u, p in pixels.items()})


def timm_model(backbone, cut, size=32, hidden=()):
    """Random weights, with batch-norm statistics and scales that are not the trivial ones."""
    architecture = Architecture(backbone=backbone, size=size, cut=cut, pretrained=False, hidden=hidden)
    model = starting_model(architecture, np.zeros((1, 3, size, size), np.uint8), ("a", "b", "c"), 0)
    generator = torch.Generator().manual_seed(0)
    for layer in model.trunk.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            for values in (layer.weight.data, layer.running_var):
                values.uniform_(0.5, 1.5, generator=generator)
    return model


def examples_of(inputs, labels, classes):
    labels = np.asarray(labels, np.int64)
    return Examples(np.asarray(inputs), labels, np.arange(len(labels)), np.full(len(labels), -1), tuple(classes))


def photograph(seed, size=(96, 64), tint=(0, 0, 0)):
    """Smooth, asymmetric and different for each seed."""
    coarse = np.random.default_rng(seed).integers(0, 130, (5, 6, 3)) + np.array(tint)
    return Image.fromarray(coarse.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def save(image, path, *arguments, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, *arguments, **options)
    return path


def write_digits(folder, names, each, part="train"):
    """MNIST digits as dark ink on white, in a subfolder per class. `names` maps digits to folder names."""
    mnist = getattr(starter().sources["mnist"], part)
    for digit, name in names.items():
        for index, pixels in enumerate(mnist.among([str(digit)]).inputs[:each]):
            save(Image.fromarray(255 - pixels[..., 0]), folder / name / f"{digit}-{index}.png")
    return folder


def write_idx(path, array):
    header = bytes([0, 0, 8 if array.dtype == np.uint8 else 12, array.ndim]) + np.array(array.shape, ">i4").tobytes()
    content = header + (array if array.dtype == np.uint8 else array.astype(">i4")).tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


@contextmanager
def serving(answer):
    """A loopback server. `answer(request)` gives (status, body) or (status, body, headers)."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, *headers = answer(self)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | dict(*headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def shell(folder, *command, env=None, check=True):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | (env or {})
    done = subprocess.run(list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout[-3000:] + done.stderr[-3000:]
    return done


def dvc(folder, *arguments, **options):
    """Run the real DVC, and return the stages that ran."""
    return set(re.findall(r"Running stage '(.*?)'", shell(folder, "dvc", *arguments, **options).stdout))


@contextmanager
def editing(study):
    params = yaml.safe_load((study / "params.yaml").read_text())
    yield params
    (study / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
