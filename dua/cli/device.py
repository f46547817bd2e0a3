"""The commands for a device."""

import sys
from pathlib import Path
from typing import IO, Annotated

from typer import Argument, Option

from dua.cli.options import Images, ModelFile, ReleaseOption, output_option

_LABELLED = "A folder with a subfolder per class, or a CSV file with the columns path and label."


def _output() -> IO[str]:
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    return sys.stdout


def _model_path(output: str, model: Path) -> Path:
    from dua.base.tensorfile import check_replaceable
    from dua.base.writing import destination
    from dua.protocol.model_file import ModelHeader

    path = destination(output, model.name)
    check_replaceable(path, ModelHeader)
    return path


def importance(
    release: Annotated[Path, Argument(metavar="RELEASE", help="A release, or only its device folder.")],
    images: Images,
    output: Annotated[str, output_option("The upload to write.")],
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
    from dua.device import uploading
    from dua.device.budget import DEFAULT_BUDGET, Budget
    from dua.inference.release import Release

    limit = budget if budget is not None else float("inf") if unprotected else DEFAULT_BUDGET
    uploading.importance(Release.load(release), images, privacy, Budget(limit, record), output)


def adapt(
    model: ModelFile,
    output: Annotated[str, output_option("The model to write.")],
    images: Annotated[list[Path] | None, Argument(metavar="[IMAGES...]", help="Image files and folders.")] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="The only classes that you have. May be repeated.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="An unknown name lists the known ones.")] = "unlabeled",
    release: ReleaseOption = None,
) -> None:
    """On the device: adapt a model to your pictures' style and classes, without labels.

    \b
    Examples:
      dua adapt model.safetensors my_photos -o mine.safetensors
      dua adapt model.safetensors my_photos --classes dog,horse -o mine.safetensors
    """
    path = _model_path(output, model)
    from dua.device import actions
    from dua.inference.model import Model

    actions.adapt(Model.load(model, release), images, method, classes or ()).save(path)


def ask(
    model: ModelFile,
    images: Images,
    count: Annotated[
        int | None, Option("--count", "-n", min=1, help="Pictures to name.  [default: 3 a class, at most 30]")
    ] = None,
    release: ReleaseOption = None,
) -> None:
    """On the device: print, as CSV, the pictures whose labels would help most.

    Correct the column `label`, and give the file to `dua teach`.

    \b
    Example:
      dua ask mine.safetensors my_photos > labels.csv
    """
    from dua.device import actions
    from dua.device.predicting import Prediction
    from dua.device.spreadsheet import print_csv
    from dua.inference.model import Model

    print_csv(Prediction._fields, actions.ask(Model.load(model, release), images, count), _output())


def teach(
    model: ModelFile,
    output: Annotated[str, output_option("The model to write.")],
    labelled: Annotated[Path | None, Argument(metavar="[LABELLED]", help=_LABELLED)] = None,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Also learn what this model was taught.")
    ] = None,
    release: ReleaseOption = None,
) -> None:
    """On the device: learn from labelled pictures, also of new classes.

    \b
    Examples:
      dua teach mine.safetensors labels.csv -o mine.safetensors
      dua teach newer.safetensors --from mine.safetensors -o mine.safetensors
    """
    path = _model_path(output, model)
    from dua.device import actions
    from dua.inference.model import Model

    actions.teach(Model.load(model, release), labelled, earlier=Model.load(earlier, release) if earlier else None).save(
        path
    )


def evaluate(
    model: ModelFile,
    labelled: Annotated[Path, Argument(metavar="LABELLED", help=_LABELLED)],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    release: ReleaseOption = None,
) -> None:
    """On the device: print accuracy, each class's recall and the commonest confusions.

    \b
    Example:
      dua evaluate mine.safetensors checked_photos
    """
    from dua.device import evaluating
    from dua.inference.model import Model

    result = evaluating.evaluate(Model.load(model, release), labelled)
    print(result.model_dump_json(indent=1) if as_json else result, file=_output())


def predict(
    model: ModelFile,
    images: Images,
    top: Annotated[int, Option(metavar="K", min=1, help="Add the next likeliest classes, K in all.")] = 1,
    as_json: Annotated[bool, Option("--json", help="Print a JSON array.")] = False,
    release: ReleaseOption = None,
) -> None:
    """On the device: print path,label,confidence as CSV. The confidence is the chance of being right.

    \b
    Examples:
      dua predict mine.safetensors new_photos > labels.csv
      dua predict mine.safetensors photo.jpg --top 3 --json
    """
    from dua.cli.rankings import print_json, print_table
    from dua.device.predicting import rank
    from dua.inference.model import Model

    (print_json if as_json else print_table)(rank(Model.load(model, release), images, top), _output())
