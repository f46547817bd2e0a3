"""One image file, as people have them, to an upright RGB picture."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pi_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from dua.base.errors import DuaError
from dua.images.limits import MAX_BYTES, MAX_PIXELS, check_size, pillow_limits
from dua.images.upright import in_8_bits, upright

# Pillow takes a phone's panorama for a damaged JPEG, and cannot read a colour TIFF of more than 8 bits. libvips can.
_JPEG, _TIFF = b"\xff\xd8", (b"II", b"MM")
_FOR_PILLOW = ("PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF", "HEIF", "PPM")
_SHRINKS = (8, 4, 2)  # that a JPEG allows while it is decoded
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}

pi_heif.register_heif_opener()


def decode(path: Path, least: int) -> Image.Image:
    """A JPEG may come out reduced, but keeps `least` pixels on its shorter side."""
    try:
        if not path.is_file():
            raise DuaError("not a file")
        if path.stat().st_size > MAX_BYTES:
            raise DuaError(f"larger than the limit of {MAX_BYTES >> 30} GiB")
        with path.open("rb", buffering=0) as file:  # both decoders move its position
            start = file.read(2)
            if start == _JPEG:
                return _jpeg(file, least)
            if start in _TIFF and (tiff := _in_libvips(file, fail_on="error")).format != "uchar":
                return _from_libvips(tiff)
            return _with_pillow(path)
    except DuaError:
        raise
    except Image.DecompressionBombError as error:
        raise DuaError(f"more than the limit of {MAX_PIXELS // 10**6} million pixels") from error
    except UnidentifiedImageError as error:
        raise DuaError("not a JPEG, PNG, WebP, AVIF, BMP, TIFF, GIF, HEIC or PPM image") from error
    except Exception as error:  # on damaged files the decoders raise many unrelated types, and none may end a run
        raise DuaError("cut short, damaged, or in a rare form that cannot be read") from error


def _with_pillow(path: Path) -> Image.Image:
    with pillow_limits, Image.open(path, formats=_FOR_PILLOW) as image:
        check_size(*image.size)
        image.load()
        return upright(image, image.getexif().get(ExifTags.Base.Orientation, 1))


def _in_libvips(file: BinaryIO, **options: object) -> Any:
    """So far it reads only the header."""
    import pyvips

    file.seek(0)
    source = pyvips.Source.new_from_descriptor(file.fileno())
    image = pyvips.Image.new_from_source(source, "", access="sequential", **options)
    check_size(image.width, image.height)
    return image


def _jpeg(file: BinaryIO, least: int) -> Image.Image:
    image = _in_libvips(file, fail_on="truncated")
    shrink = next((factor for factor in _SHRINKS if min(image.width, image.height) >= factor * least), None)
    return _from_libvips(_in_libvips(file, fail_on="truncated", shrink=shrink) if shrink else image)


def _from_libvips(image: Any) -> Image.Image:
    orientation = image.get("orientation") if image.get_typeof("orientation") else 1
    levels = image.numpy().reshape(image.height, image.width, -1)[..., :4]
    mode = "CMYK" if image.interpretation == "cmyk" else _MODES[levels.shape[-1]]
    if levels.dtype != np.uint8:
        colours = len(mode.removesuffix("A"))
        levels = np.dstack([in_8_bits(part) for part in np.split(levels, [colours], -1) if part.size])
    return upright(Image.frombytes(mode, (image.width, image.height), np.ascontiguousarray(levels)), orientation)
