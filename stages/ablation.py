"""What each step adds, for every user and set, and for a user with favourite classes."""

from dua.base import files
from dua.base.examples import load_parts
from dua.base.seeds import derive, rng
from dua.base.settings import Privacy
from dua.data.users import favouring
from dua.device.sending import make_upload
from dua.experiments.ablation import Ablation
from dua.experiments.parameters import Params
from dua.networks.classifier.model import Model
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.inbox import read_upload
from stages.loading import load_server


def main(params: Params) -> None:
    server, first = load_server(params), params.users[0]
    release = server.release.device
    ablation = Ablation(server, Model.load(paths.JOINT), files.load(paths.PROBE, "probe")[0], params.adapt.method)
    sets = {name: load_parts(paths.set_features(name)) for name in (*params.users, *params.unseen, *params.held_out)}
    uploads = {user: read_upload(paths.upload(user), server.release) for user in params.users}

    fan, random = f"{first}, with favourites", rng(params.seed, "ablation")
    held = sorted(set(sets[first]["pile"].labels) & set(sets[first]["score"].labels))
    if liked := random.permutation(held)[: max(1, round(0.3 * len(held)))].tolist():
        sets[fan] = {name: favouring(part, liked, random) for name, part in sets[first].items()}
        uploads[fan] = make_upload(release, sets[fan]["pile"], params.privacy, derive(params.seed, "upload", fan))

    own, results = {user: server.personalise(upload) for user, upload in uploads.items()}, {}
    for user, other in zip(own, [*params.users[1:], first, params.users[-1]], strict=False):
        personal = {"another user's importance": own[other]} if other != user else {}
        if params.privacy.epsilon is not None:
            exact = make_upload(release, sets[user]["pile"], Privacy(epsilon=None), params.seed)
            personal["own importance, unprotected"] = server.personalise(exact)
        personal["own importance"] = own[user]
        for name in (user, *params.unseen, *params.held_out) if user == first else (user,):
            results[name] = ablation.rows(personal, sets[name])
    files.write_json(paths.DETAILS / "ablation.json", {name: results[name] for name in sets})


if __name__ == "__main__":
    run(main)
