"""Pass stored images through the stem."""

from pathlib import Path

from dua.base import files
from dua.base.examples import load_parts, save_parts
from dua.pipeline import paths


def encode(images: Path, features: Path, distortions: int = 0, seed: int = 0) -> None:
    parts, start = load_parts(images), paths.expert(paths.START)
    header = files.load_header(start, "model")
    if distortions and header["preprocessing"]["style"] == "framed-digits":
        from dua.server.distortions import with_distortions

        parts["train"] = with_distortions(parts["train"], distortions, seed)
    if header["architecture"]["cut"] != "input":  # otherwise pixels are the features, and PyTorch is not needed
        from dua.networks.classifier.stem import Stem

        stem = Stem.from_file(*files.load(start, "model"))
        parts = {name: part.with_inputs(stem.encode(part.inputs)) for name, part in parts.items()}
    save_parts(features, parts)
