"""The `dua` command. Each command imports what it needs, so that --help answers at once."""

import gc
import logging
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Images = Annotated[list[Path], Argument(metavar="IMAGES...", help="Image files, and folders to search.")]


def _output(what: str) -> Any:
    return Option("--output", "-o", metavar="PATH", help=what)


def _say(text: object) -> None:
    from dua.base.errors import one_line

    print(one_line(text), file=sys.stderr)


@app.callback()
def _overview() -> None:
    """Personal image classifiers for users whose photographs never leave their device.

    \b
    Example:
      dua init study --images photos && cd study && dvc repro
      dua importance models/release my_photos -o upload.safetensors      (device)
      dua merge models/release upload.safetensors -o model.safetensors   (server)
      dua adapt model.safetensors my_photos -o mine.safetensors          (device)
      dua predict mine.safetensors new_photos                            (device)
    """


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to put the study.")],
    images: Annotated[Path | None, Option(metavar="FOLDER", help="Your images, one subfolder per class.")] = None,
    earlier: Annotated[Path | None, Option("--from", metavar="RELEASE", help="Continue this release.")] = None,
    digits: Annotated[bool, Option("--digits", help="The images are digits or glyphs, not photographs.")] = False,
) -> None:
    """Start a study, ready for `dvc repro`.

    \b
    Examples:
      dua init study
      dua init study --images photos
      dua init next --images new_classes --from study/models/release
    """
    from dua.cli.study import init_study

    init_study(folder, images, earlier, digits)
    _say(f"made {folder}; run `dvc repro` in it")


@app.command()
def importance(
    release: Annotated[Path, Argument(metavar="RELEASE", help="A release, or only its device folder.")],
    images: Images,
    output: Annotated[Path, _output("The upload to write.")],
    epsilon: Annotated[float, Option(help="Privacy spent on this upload, per image.")] = 1.0,
    delta: Annotated[float, Option(help="The guarantee's delta.")] = 1e-5,
    per_class: Annotated[int, Option(help="Images used per predicted class.")] = 1,
    unprotected: Annotated[bool, Option("--unprotected", help="The thesis's upload, which reveals images.")] = False,
    budget: Annotated[float | None, Option(help="Epsilon allowed for all uploads together.  [default: 3]")] = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Where the privacy spent is kept.")] = None,
) -> None:
    """On the device: make a private upload from unlabeled images.

    \b
    Example:
      dua importance release/device my_photos -o upload.safetensors
    """
    from dua.base.files import check_replaceable
    from dua.base.settings import Privacy

    privacy = Privacy(epsilon=None if unprotected else epsilon, delta=delta, per_class=per_class)
    check_replaceable(output, "upload")
    from dua.device import actions as device
    from dua.device.budget import DEFAULT_BUDGET, Budget
    from dua.networks.release import Release

    limit = budget if budget is not None else float("inf") if unprotected else DEFAULT_BUDGET
    device.importance(Release.load(release), images, privacy, Budget(limit, record)).save(output)


@app.command()
def merge(
    release: Annotated[Path, Argument(metavar="RELEASE", help="A whole release.")],
    uploads: Annotated[list[Path], Argument(metavar="UPLOAD...", help="Uploads, and folders of them.")],
    output: Annotated[Path, _output("The model to write; for several uploads, a folder.")],
    head: Annotated[Literal["1", "2", "3", "4", "5", "6", "best"], Option(help="Head configuration.")] = "4",
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to do the work.")] = None,
) -> None:
    """On the server: a personal model for each upload.

    A bad upload is named and skipped, and the status is then 1. Models already made are kept.

    \b
    Examples:
      dua merge release upload.safetensors -o model.safetensors
      dua merge release inbox -o models --scheduler tcp://127.0.0.1:8786
    """
    from collections import Counter

    from dua.base.errors import DuaError
    from dua.base.settings import HeadTraining
    from dua.images.walking import find_files
    from dua.server.batch import merge_uploads, model_paths
    from dua.server.executor import executor
    from dua.server.holdings import ServerRelease
    from dua.server.personalise import Server

    single = len(uploads) == 1 and not uploads[0].is_dir() and not output.is_dir()
    found = [file for path in uploads for file in (find_files([path]) if path.is_dir() else [path])]
    if not found or (output.is_file() and not single):
        raise DuaError(f"several uploads need a folder, and {output} is a file" if found else f"{uploads[0]} is empty")
    settings = HeadTraining.model_validate({"config": head})
    server, counts = Server.of(ServerRelease.load(release), settings), Counter[str]()
    with executor(scheduler) as mapper:
        for outcome in merge_uploads(server, {found[0]: output} if single else model_paths(found, output), mapper):
            counts[outcome.status] += 1
            if outcome.reason:
                _say(f"error: {outcome.reason}")
    if server.rehearsal is None and counts["merged"]:
        _say("this release has no class statistics, as in the thesis, so the model has stacked heads")
    if not single:
        _say(f"{counts['merged']} merged, {counts['kept']} already done, {counts['refused']} refused")
    if counts["refused"]:
        sys.exit(1)


@app.command()
def adapt(
    model: ModelFile,
    images: Images,
    output: Annotated[Path, _output("The model to write.")],
    method: Annotated[
        Literal["unlabeled", "adabn", "adabn-s"], Option(help="adabn-s needs class subfolders.")
    ] = "unlabeled",
) -> None:
    """On the device: adapt a model to your class frequencies and style.

    \b
    Example:
      dua adapt model.safetensors my_photos -o mine.safetensors
    """
    from dua.base.files import check_replaceable
    from dua.device import actions as device
    from dua.networks.classifier.model import Model

    check_replaceable(output, "model")
    device.adapt(Model.load(model), images, method).save(output)


@app.command()
def predict(model: ModelFile, images: Images) -> None:
    """On the device: print path,label,confidence as CSV.

    \b
    Example:
      dua predict mine.safetensors new_photos > labels.csv
    """
    from dua.base.files import print_csv
    from dua.device import actions as device
    from dua.networks.classifier.model import Model

    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    print_csv((prediction._asdict() for prediction in device.predict(Model.load(model), images)), sys.stdout)


@app.command()
def export(model: ModelFile, output: Annotated[Path, _output("The .onnx file to write.")]) -> None:
    """Write a model as ONNX, checked against onnxruntime.

    \b
    Example:
      dua export mine.safetensors -o mine.onnx
    """
    from dua.base.errors import DuaError

    if output.exists() and output.suffix != ".onnx":
        raise DuaError(f"{output} exists and is no .onnx file; choose another name")
    from dua.device import export as onnx
    from dua.networks.classifier.model import Model

    onnx.export(Model.load(model), output)


@app.command()
def scrape(
    output: Annotated[Path, _output("The manifest to write, or to resume.")],
    contact: Annotated[str, Option(envvar="DUA_CONTACT", help="Your e-mail or web address, for Wikimedia.")],
    category: Annotated[list[str] | None, Option(help="Repeat for each.  [default: MIT-67's]")] = None,
    per_category: Annotated[int, Option(min=1, help="Photographs to collect for each.")] = 30,
    training: Annotated[list[Path] | None, Option(metavar="FOLDER", help="Drop near-duplicates of these.")] = None,
    api: Annotated[str | None, Option(metavar="URL", help="Another MediaWiki API.")] = None,
    pause: Annotated[float, Option(min=0, help="Seconds before each request.")] = 1.0,
) -> None:
    """Collect freely licensed photographs from Wikimedia Commons.

    \b
    Example:
      dua scrape -o web.json --contact you@example.org --training MIT67/Images
    """
    from dua.data.categories import CATEGORIES
    from dua.data.web import commons
    from dua.data.web import manifest as web

    manifest = web.scrape(
        output, category or CATEGORIES, per_category, training or [], contact, api or commons.API, pause
    )
    _say(f"{output} lists {len(manifest.photographs)} photographs; {len(manifest.dropped)} were dropped")


def main() -> None:
    arguments = sys.argv[1:] or ["--help"]
    if "--help" in arguments:
        app(arguments, prog_name="dua")
    gc.set_threshold(200_000)  # collecting during PyTorch's import takes a quarter of its time
    from dua.base.errors import log, reported

    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    try:
        with reported():
            status = app(arguments, prog_name="dua", standalone_mode=False)
    except typer.TyperException as error:
        _say(f"error: {error.format_message()} See `dua --help`.")
        status = 2
    gc.freeze()  # nor need it be collected on the way out
    sys.exit(status)
