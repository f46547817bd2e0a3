"""One image file, as people have them, to an upright RGB picture."""

import warnings
from pathlib import Path

import numpy as np
import pi_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from dua.base.errors import DuaError

MAX_PIXELS = 250_000_000
MAX_BYTES = 2**30
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "HEIF", "PPM")

pi_heif.register_heif_opener()
# Pillow refuses at twice this value and only warns below that.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def decode(path: Path, least: int) -> Image.Image:
    """A JPEG may come out reduced, but keeps `least` pixels on its shorter side."""
    try:
        if not path.is_file():
            raise DuaError("not a file")
        if path.stat().st_size > MAX_BYTES:
            raise DuaError(f"larger than the limit of {MAX_BYTES >> 30} GiB")
        with Image.open(path, formats=FORMATS) as image:
            image.draft(None, (least, least))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return to_rgb(image)
    except Image.DecompressionBombError as error:
        raise DuaError(f"more than the limit of {MAX_PIXELS // 10**6} million pixels") from error
    except UnidentifiedImageError as error:
        raise DuaError("not a JPEG, PNG, WebP, BMP, TIFF, GIF, HEIC or PPM image") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise DuaError(f"unreadable: {error}") from error


def to_rgb(image: Image.Image) -> Image.Image:
    """A new picture with 8 bits a channel, on white where it is transparent."""
    if image.mode.startswith("I"):  # `convert` would clip 16 bits instead of scaling them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
