"""The `dua` command. Each command imports what it needs, so that --help answers at once."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Images = Annotated[list[Path], Argument(metavar="IMAGES...", help="Image files, and folders to search.")]


def _output(what: str) -> Any:
    """Commands take it as text, since `Path` would drop the trailing slash that marks a folder."""
    return Option("--output", "-o", metavar="PATH", help=f"{what} A path that ends with / is a folder.")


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
    images: Annotated[
        list[Path] | None, Option(metavar="FOLDER", help="Your images, one subfolder per class. Repeat for each task.")
    ] = None,
    earlier: Annotated[Path | None, Option("--from", metavar="RELEASE", help="Continue this release.")] = None,
    digits: Annotated[bool, Option("--digits", help="The images are digits or glyphs, not photographs.")] = False,
) -> None:
    """Start a study, ready for `dvc repro`.

    \b
    Examples:
      dua init study
      dua init study --images photos
      dua init study --images signs --images textures
      dua init next --images new_classes --from study/models/release
    """
    from dua.cli.study import init_study

    init_study(folder, images or [], earlier, digits)
    _say(f"made {folder}; run `dvc repro` in it")


@app.command()
def importance(
    release: Annotated[Path, Argument(metavar="RELEASE", help="A release, or only its device folder.")],
    images: Images,
    output: Annotated[str, _output("The upload to write.")],
    epsilon: Annotated[float | None, Option(help="Privacy spent on this upload, per image. Less is safer.")] = None,
    delta: Annotated[float | None, Option(help="The guarantee's delta.")] = None,
    per_class: Annotated[int | None, Option(help="For a thesis release: images used per predicted class.")] = None,
    unprotected: Annotated[bool, Option("--unprotected", help="Send exact values, with no noise.")] = False,
    budget: Annotated[float | None, Option(help="Epsilon allowed for all uploads together.")] = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Where the privacy spent is kept.")] = None,
) -> None:
    """On the device: make a private upload from unlabeled images.

    \b
    Example:
      dua importance release/device my_photos -o upload.safetensors
    """
    from dua.protocol.upload import Privacy

    given = {"epsilon": epsilon, "delta": delta, "per_class": per_class}
    privacy = Privacy.model_validate(
        {key: value for key, value in given.items() if value is not None} | ({"epsilon": None} if unprotected else {})
    )
    from dua.device import actions
    from dua.device.budget import DEFAULT_BUDGET, Budget
    from dua.networks.release import Release

    limit = budget if budget is not None else float("inf") if unprotected else DEFAULT_BUDGET
    actions.importance(Release.load(release), images, privacy, Budget(limit, record), output)


@app.command()
def merge(
    release: Annotated[Path, Argument(metavar="RELEASE", help="A whole release.")],
    output: Annotated[str, _output("The model to write; for several uploads, a folder.")],
    uploads: Annotated[list[Path] | None, Argument(metavar="[UPLOAD...]", help="Uploads, and folders of them.")] = None,
    head: Annotated[str | None, Option(metavar="1-6|best", help="Head configuration, if not the release's.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to do the work.")] = None,
) -> None:
    """On the server: a personal model for each upload or, without any, the model for everyone.

    A bad upload is named and skipped, and the status is then 1. Models already made are kept.

    \b
    Examples:
      dua merge release upload.safetensors -o model.safetensors
      dua merge release -o everyone.safetensors
      dua merge release inbox -o models --scheduler tcp://127.0.0.1:8786
    """
    from dua.cli.merging import merge_files

    if not merge_files(release, uploads or [], output, head, scheduler):
        sys.exit(1)


@app.command()
def adapt(
    model: ModelFile,
    images: Images,
    output: Annotated[str, _output("The model to write.")],
    method: Annotated[str, Option(metavar="NAME", help="An unknown name lists the known ones.")] = "unlabeled",
) -> None:
    """On the device: adapt a model to your class frequencies and style.

    \b
    Example:
      dua adapt model.safetensors my_photos -o mine.safetensors
    """
    from dua.base.tensorfile import check_replaceable
    from dua.base.writing import destination
    from dua.device import actions
    from dua.networks.classifier.model import Model
    from dua.protocol.model_file import ModelHeader

    path = destination(output, model.name)
    check_replaceable(path, ModelHeader)
    actions.adapt(Model.load(model), images, method).save(path)


@app.command()
def predict(model: ModelFile, images: Images) -> None:
    """On the device: print path,label,confidence as CSV.

    \b
    Example:
      dua predict mine.safetensors new_photos > labels.csv
    """
    from dua.device import actions
    from dua.device.spreadsheet import print_csv
    from dua.networks.classifier.model import Model

    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    print_csv(actions.Prediction._fields, actions.predict(Model.load(model), images), sys.stdout)


@app.command()
def export(model: ModelFile, output: Annotated[str, _output("The .onnx file to write.")]) -> None:
    """Write a model as ONNX, checked against onnxruntime.

    \b
    Example:
      dua export mine.safetensors -o mine.onnx
    """
    from dua.base.errors import DuaError
    from dua.base.writing import destination

    path = destination(output, f"{model.stem}.onnx")
    if path.exists() and path.suffix != ".onnx":
        raise DuaError(f"{path} exists and is no .onnx file; choose another name")
    from dua.device import export as onnx
    from dua.networks.classifier.model import Model

    onnx.export(Model.load(model), path)


@app.command()
def scrape(
    output: Annotated[str, _output("The manifest to write, or to resume.")],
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
    from dua.base.writing import destination
    from dua.data.categories import CATEGORIES
    from dua.data.web import commons
    from dua.data.web import manifest as web

    path = destination(output, "web.json")
    manifest = web.scrape(
        path, category or CATEGORIES, per_category, training or [], contact, api or commons.API, pause
    )
    _say(f"{path} lists {len(manifest.photographs)} photographs; {len(manifest.dropped)} were dropped")


def main() -> None:
    """Run the command, and show bad input as one line."""
    arguments = sys.argv[1:] or ["--help"]
    if "--help" in arguments:
        app(arguments, prog_name="dua")
    from dua.base.errors import reported

    try:
        with reported():
            status = app(arguments, prog_name="dua", standalone_mode=False)
    except typer.TyperException as error:
        _say(f"error: {error.format_message()} See `dua --help`.")
        status = 2
    sys.exit(status)
