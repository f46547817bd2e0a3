import csv
import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFile, ImageOps, PngImagePlugin

from dua.base.errors import DuaError
from dua.data.corruptions import CORRUPTIONS, corrupt
from dua.data.users import CORRUPTION_NAMES
from dua.device.predicting import predict
from dua.device.spreadsheet import print_csv
from dua.experiments.tables import write_csv
from dua.images.decode import decode
from dua.images.digits import prepare_digits
from dua.images.layout import find_classes
from dua.images.limits import MAX_BYTES
from dua.images.reading import read_each, read_image
from dua.images.walking import find_files
from dua.protocol.architecture import Preprocessing
from tests.support import photograph, save, starter

PHOTOS = Preprocessing(style="photos", size=32)
COLOUR, GREY = photograph(0), photograph(0).convert("L")


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return {"exif": exif.tobytes()}


def odd_exif(tag, kind, count, data):
    """Orientation 6, and a tag of a type that the standard does not give it."""
    entries = struct.pack("<HHIIHHII", 0x112, 3, 1, 6, tag, kind, count, 38)
    return {"exif": b"Exif\0\0II*\0\x08\0\0\0\x02\0" + entries + bytes(4) + data}


def with_hole():
    """Its transparent pixels hide black."""
    image, clean = COLOUR.convert("RGBA"), COLOUR.copy()
    image.paste((0, 0, 0, 0), (30, 10, 60, 50))
    clean.paste("white", (30, 10, 60, 50))
    return image, clean


SIXTEEN_BITS = Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)
FORMS = {
    **{kind: (COLOUR, COLOUR, kind, {}) for kind in ("JPEG", "WEBP", "BMP", "TIFF", "GIF", "HEIF", "AVIF", "PPM")},
    **{
        f"turned {k}": (COLOUR.rotate(90, expand=True), COLOUR, k, turned(6))
        for k in ("JPEG", "PNG", "TIFF", "HEIF", "AVIF")
    },
    "grey": (GREY, GREY, "JPEG", {}),
    "palette": (COLOUR.quantize(), COLOUR, "PNG", {}),
    "CMYK": (COLOUR.convert("CMYK"), COLOUR, "JPEG", {}),
    "16-bit PNG": (SIXTEEN_BITS, GREY, "PNG", {}),
    "16-bit TIFF": (SIXTEEN_BITS, GREY, "TIFF", {}),
    "12 bits in 16": (Image.fromarray(np.asarray(GREY).astype(np.uint16) * 16), GREY, "TIFF", {}),
    "32 bits": (Image.fromarray(np.asarray(GREY).astype(np.int32) << 23), GREY, "TIFF", {}),
    "float to 1": (Image.fromarray(np.asarray(GREY, np.float32) / 255), GREY, "TIFF", {}),
    "float to 255": (GREY.convert("F"), GREY, "TIFF", {}),
    "a text as resolution": (COLOUR.rotate(90, expand=True), COLOUR, "JPEG", odd_exif(282, 2, 6, b"72.00\0")),
    "a ratio as software": (
        COLOUR.rotate(90, expand=True),
        COLOUR,
        "JPEG",
        odd_exif(305, 5, 1, bytes([1, 0, 0, 0] * 2)),
    ),
    "transparent": (*with_hole(), "PNG", {}),
    "camera size": (COLOUR.resize((3000, 2000)), COLOUR, "JPEG", {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_photograph_as_people_have_it_reads_as_its_clean_twin(form, tmp_path):
    image, clean, kind, options = FORMS[form]
    path = tmp_path / "été 写真.JpG"
    if kind == "HEIF":  # the decoder that we ship cannot write
        pillow_heif.from_pillow(image).save(path, **options)
    else:
        image.save(path, kind, **options)
    pixels = read_image(path, PHOTOS)
    expected = read_image(save(clean.convert("RGB"), tmp_path / "clean.png"), PHOTOS)
    assert np.abs(pixels.astype(int) - expected).mean() < 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_is_turned_as_pillow_turns_it(orientation, tmp_path):
    path = save(COLOUR, tmp_path / "turned.png", **turned(orientation))
    with Image.open(path) as image:
        assert decode(path, 32).tobytes() == ImageOps.exif_transpose(image).tobytes()


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [("u2", 0, 4095), ("u2", 0, 16383), ("u4", 0, 2**32 - 1), ("f4", 0, 1), ("f2", -1, 1), ("f4", 0, 3.7)],
)
def test_a_deep_colour_tiff_reads_as_its_twin(dtype, black, white, tmp_path):
    clean = np.asarray(ImageOps.autocontrast(COLOUR))
    tifffile.imwrite(tmp_path / "deep.tif", (black + clean / 255 * (white - black)).astype(dtype), photometric="rgb")
    assert np.abs(np.asarray(decode(tmp_path / "deep.tif", 32)).astype(int) - clean).max() <= 1


def test_what_follows_or_surrounds_a_whole_picture_does_not_matter(tmp_path):
    panorama, history = save(COLOUR, tmp_path / "panorama.jpg"), PngImagePlugin.PngInfo()
    expected = decode(panorama, 64).tobytes()
    panorama.write_bytes(
        panorama.read_bytes()[:-2] + np.random.default_rng(0).bytes(5000)
    )  # in place of its end marker
    assert decode(panorama, 64).tobytes() == expected
    history.add_itxt("XML:com.adobe.xmp", "<edit/>" * 10**6, zip=True)
    assert decode(save(COLOUR, tmp_path / "edited.png", pnginfo=history), 64).tobytes() == COLOUR.tobytes()


def test_pillows_limits_and_ours_leave_each_other_alone(tmp_path, monkeypatch):
    assert Image.MAX_IMAGE_PIXELS == 2**30 // 12  # its default, though dua is imported
    whole = save(COLOUR, tmp_path / "whole.png").read_bytes()
    (tmp_path / "cut.png").write_bytes(whole[: len(whole) // 2])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 2000)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert [path.name for path, _ in read_each(find_files([tmp_path]) * 20, PHOTOS, {})] == ["whole.png"] * 20
    assert (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES) == (2000, True)


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (1, 40)])
@pytest.mark.parametrize(("style", "side"), [("photos", 32), ("framed-digits", 32), ("thesis-digits", 28)])
def test_a_picture_of_any_shape_is_read(size, style, side, tmp_path):
    spec = Preprocessing(style=style, size=side, crop=0.875)
    assert read_image(save(COLOUR.resize(size), tmp_path / "thin.png"), spec).shape == spec.shape


def test_hidden_and_system_files_change_nothing(tmp_path):
    kept = [save(COLOUR, tmp_path / name, "PNG") for name in ("007/deep/er/a", "cafe\u0301/b.txt", "no/c.PNG")]
    for name in (".ipynb_checkpoints/a.png", "no/._c.PNG", "no/Thumbs.db", "__MACOSX/no/c.png", "no/@eaDir/t.png"):
        save(COLOUR, tmp_path / name, "PNG")
    (tmp_path / "no/loop").symlink_to(tmp_path / "no")
    assert find_classes(tmp_path) == dict(zip(("007", "caf\u00e9", "no"), ([path] for path in kept), strict=True))


def test_broken_files_are_named_and_counted(tmp_path):
    whole = save(COLOUR, tmp_path / "good.jpg").read_bytes()
    for name, content in {"cut.jpg": whole[: len(whole) * 3 // 4], "empty.jpg": b"", "page.jpg": b"<html>"}.items():
        (tmp_path / name).write_bytes(content)
    notes = {}
    assert [path.name for path, _ in read_each(find_files([tmp_path]), PHOTOS, notes)] == ["good.jpg"]
    assert [name in note for name, note in zip(("cut", "empty", "page", "3 of 4"), notes, strict=True)] == [True] * 4


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_limits_are_enforced_before_decoding(tmp_path):
    content = save(COLOUR, tmp_path / "vast.png").read_bytes()
    chunk = b"IHDR" + struct.pack(">II", 16_000, 16_000) + content[24:29]
    (tmp_path / "vast.png").write_bytes(content[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:])
    with save(COLOUR, tmp_path / "heavy.png").open("r+b") as file:
        file.truncate(MAX_BYTES + 1)
    for name, message in (("vast.png", "250 million pixels"), ("heavy.png", "1 GiB")):
        with pytest.raises(DuaError, match=message):
            read_image(tmp_path / name, PHOTOS)


@pytest.mark.parametrize(("side", "page"), [(28, (28, 28)), (90, (140, 100)), (500, (1700, 2300))])
def test_digit_models_read_scans_of_any_size(default, side, page, tmp_path):
    digits, random = starter().sources["mnist"].test[::50], np.random.default_rng(0)
    for index, pixels in enumerate(digits.inputs):
        ink = Image.new("L", page)
        ink.paste(Image.fromarray(pixels[..., 0]).resize((side, side)), ((page[0] - side) // 3, page[1] - side))
        if side > 28:
            ImageDraw.Draw(ink).point((page[0] - 3, 2), 255)  # dust
        paper = 255 if side == 28 else 235 + np.linspace(-8, 8, page[0]) + random.normal(0, 2, page[::-1])
        save(Image.fromarray((paper * (1 - np.asarray(ink) / 300)).astype(np.uint8)), tmp_path / f"{index:02}.bmp")
    assert np.mean([int(p.label) for p in predict(default.server.personalise(None), tmp_path)] == digits.labels) >= 0.95
    spec = Preprocessing(style="thesis-digits", size=28)
    for path, clean in zip(find_files([tmp_path]), prepare_digits(digits.inputs, spec), strict=True):
        assert np.corrcoef(read_image(path, spec).ravel(), clean.ravel())[0, 1] > 0.75


def test_the_thesis_crops_svhn_and_leaves_mnist_alone():
    spec, mnist = Preprocessing(style="thesis-digits", size=28), starter().sources["mnist"].test.inputs[:5]
    street = np.random.default_rng(0).integers(0, 250, (5, 32, 32, 3), np.uint8)
    assert (prepare_digits(street, spec) == street[:, 2:30, 2:30].transpose(0, 3, 1, 2)).all()
    assert (prepare_digits(mnist, spec) == mnist.transpose(0, 3, 1, 2)).all()


def test_ten_corruptions_each_change_a_photograph_in_its_own_way():
    images = np.asarray(photograph(1, (128, 128))).transpose(2, 0, 1)[None]
    corrupted = [corrupt(images, name, np.random.default_rng(0)) for name in CORRUPTION_NAMES]
    assert tuple(CORRUPTIONS) == CORRUPTION_NAMES
    assert len({pixels.tobytes() for pixels in (images, *corrupted)}) == 11
    assert all(np.corrcoef(pixels.ravel(), images.ravel())[0, 1] > 0.4 for pixels in corrupted)


@given(st.text(st.sampled_from('=+-@ ,"\n\r\tä07'), min_size=1))
def test_names_stay_text_in_csv(tmp_path, name):
    stream, columns, rows = io.StringIO(), ["path", "label", "change"], [(Path(name), name, -0.5)]
    print_csv(columns, rows, stream)
    write_csv(tmp_path / "table.csv", pd.DataFrame(rows, columns=columns))
    for text in (stream.getvalue(), (tmp_path / "table.csv").read_bytes().decode()):
        (row,) = csv.DictReader(io.StringIO(text, newline=""))
        assert (Path(row["path"]), row["label"].removeprefix("'"), row["change"]) == (Path(name), name, "-0.5")
        assert not any(row[key].lstrip().startswith(tuple("=+-@")) for key in ("path", "label"))
