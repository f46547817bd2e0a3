"""Play a curious server against the thesis's upload and the protected one."""

import torch
from PIL import Image

from dua.base import files
from dua.base.examples import load_parts, union
from dua.base.seeds import rng
from dua.base.settings import Privacy
from dua.experiments.audit import LEAST_IMAGES, PICTURES, Audit, thumbnails
from dua.experiments.parameters import Params
from dua.networks.release import Release
from dua.pipeline import paths
from dua.pipeline.runner import run

_VICTIMS, _KNOWN_PER_TRIAL = 1000, 5


def main(params: Params) -> None:
    release, trials, picked = Release.load(paths.DEVICE_RELEASE), params.audit.trials, {}
    for kind, place in (("features", paths.set_features), ("pixels", paths.set_images)):
        for part, most in (("pile", _VICTIMS), ("score", _KNOWN_PER_TRIAL * trials)):
            pooled = union(load_parts(place(user))[part] for user in params.users).among(release.classes)
            picked[kind, part] = pooled.sample(most, rng(params.seed, "audit", part))

    results, strips = {}, [thumbnails(picked["pixels", "pile"].inputs[:PICTURES])]
    protected = params.privacy if params.privacy.epsilon is not None else Privacy()
    for name, privacy in (("unprotected", Privacy(epsilon=None)), ("protected", protected)):
        audit = Audit(release, privacy, picked["features", "pile"], picked["features", "score"], trials, params.seed)
        attacks: files.Row = dict.fromkeys(("reconstruction", "membership", "favourites"))
        if min(len(audit.victims), len(audit.known)) >= LEAST_IMAGES:
            score, pictures = audit.reconstruction(picked["pixels", "pile"].inputs, picked["pixels", "score"].inputs)
            attacks = {"reconstruction": score, "membership": audit.membership(), "favourites": audit.favourites()}
            strips.append(pictures)
        results[name] = {"epsilon": privacy.epsilon, "attacks": attacks}

    grid = torch.stack([strip[: len(strips[-1])] for strip in strips])
    low, high = grid.amin((2, 3), keepdim=True), grid.amax((2, 3), keepdim=True)
    grid = torch.nn.functional.pad((grid - low) / (high - low + 1e-12), (1, 1, 1, 1), value=1)
    files.write_json(paths.DETAILS / "audit/results.json", results)
    with files.replacing(paths.DETAILS / "audit/reconstructions.png") as partial:
        Image.fromarray((255 * grid.transpose(1, 2).flatten(2).flatten(0, 1)).byte().numpy()).save(partial, "PNG")


if __name__ == "__main__":
    run(main)
