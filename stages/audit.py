"""Play a curious server against the thesis's upload and the protected one."""

from dua.base.examples import load_parts
from dua.base.writing import replacing, write_json
from dua.experiments.audit import audit_uploads
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.protocol.upload import Privacy
from dua.server.holdings import ServerRelease


def main(seed: int, users: list[str], privacy: Privacy, audit_trials: int) -> None:
    features, pixels = ([load_parts(place(user)) for user in users] for place in (paths.set_features, paths.set_images))
    results, read_back = audit_uploads(ServerRelease.load(paths.RELEASE), privacy, features, pixels, audit_trials, seed)
    write_json(paths.DETAILS / "audit/results.json", results)
    with replacing(paths.DETAILS / "audit/reconstructions.png") as partial:
        read_back.save(partial, "PNG")


if __name__ == "__main__":
    run(main)
