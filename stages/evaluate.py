"""Score one user's models on their own images, or on an unseen set."""

from dua.base.examples import load_parts
from dua.base.settings import ClassName
from dua.base.tensorfile import digest
from dua.base.writing import write_json
from dua.device.adaptation import adapt_model
from dua.experiments.analyses import analyse
from dua.experiments.head_file import load_heads
from dua.experiments.scores import task_unknown
from dua.experiments.tables import set_tables, write_csv
from dua.experiments.taught import taught_scores
from dua.experiments.views import seen_by
from dua.networks.classifier.model import Model
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.holdings import ServerRelease
from dua.server.inbox import read_upload
from dua.server.personalise import Server


def main(name: str, user: str, seed: int, unseen_tasks: list[list[ClassName]], adapt_method: str) -> None:
    server, model, generic = (
        Server.of(ServerRelease.load(paths.RELEASE)),
        Model.load(paths.personal(user)),
        Model.load(paths.GENERIC),
    )
    pile = seen_by(model.stem, name, "pile")
    adapted = Model.load(paths.adapted(user)) if name == user else adapt_model(model, pile, adapt_method, seed)
    upload, heads = read_upload(paths.upload(user), server.release), load_heads(paths.heads(user))
    images = seen_by(model.stem, name, "score").among(model.classes)
    is_generic = digest(None, generic.stem.arrays(thin=True)) == digest(None, model.stem.arrays(thin=True))
    generic_score = task_unknown(generic, images if is_generic else seen_by(generic.stem, name, "score"))
    taught = taught_scores(adapted, load_parts(paths.set_images(name))["pile"], pile, images, seed)
    results = analyse(server, upload, model, heads, adapted, images, unseen_tasks, generic_score, taught)
    write_json(paths.results(name), results)
    for title, table in set_tables(results).items():
        write_csv(paths.results(name).with_name(f"{title}.csv"), table)


if __name__ == "__main__":
    run(main)
