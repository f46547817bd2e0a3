"""Where stages read and write. dvc.yaml declares the same places."""

from pathlib import Path

DOWNLOAD = Path("data/download")
FOLDERS = Path("data/folders")
NO_RELEASE = Path("models/none")
DATA_FACTS = Path("data/split/facts.json")
RELEASE = Path("models/release")
DEVICE_RELEASE = RELEASE / "device"
JOINT = Path("models/joint.safetensors")
PROBE = Path("data/probe.safetensors")
METRICS = Path("metrics")
DETAILS = METRICS / "details"
START = "stem"  # what the first task comes after


def _in(folder: str, name: str) -> Path:
    return Path(folder, f"{name}.safetensors")


def task_images(task: str) -> Path:
    return _in("data/split/tasks", task)


def set_images(name: str) -> Path:
    return _in("data/split/sets", name)


def task_features(task: str) -> Path:
    return _in("data/features", task)


def set_features(name: str) -> Path:
    return _in("data/set_features", name)


def statistics(task: str) -> Path:
    return _in("data/statistics", task)


def expert(task: str) -> Path:
    return _in("models/experts", task)


def upload(user: str) -> Path:
    return _in("data/uploads", user)


def merged(user: str) -> Path:
    return _in("models/merged", user)


def heads(user: str) -> Path:
    return _in("data/heads", user)


def personal(user: str) -> Path:
    return _in("models/personal", user)


def adapted(user: str) -> Path:
    return _in("models/adapted", user)
