"""One image file, as people have them, to an upright RGB picture."""

import warnings
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from dua.base.errors import DuaError

MAX_PIXELS = 250_000_000
MAX_BYTES = 2**30
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF", "HEIF", "PPM")
_DEPTHS = (8, 10, 12, 16, 24, 31)
_OVERSHOOT = 2  # levels from 0 to 1 pass 1 a little after sharpening
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180, 4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}  # fmt: skip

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
            return upright(image)
    except DuaError:
        raise
    except Image.DecompressionBombError as error:
        raise DuaError(f"more than the limit of {MAX_PIXELS // 10**6} million pixels") from error
    except UnidentifiedImageError as error:
        raise DuaError("not a JPEG, PNG, WebP, AVIF, BMP, TIFF, GIF, HEIC or PPM image") from error
    except Exception as error:  # on damaged files the decoders raise many unrelated types, and none may end a run
        raise DuaError(f"unreadable: {error}") from error


def upright(image: Image.Image) -> Image.Image:
    """A new RGB picture with 8 bits a channel, turned as its EXIF says, and on white where it is transparent."""
    # Pillow's `exif_transpose` would write all other tags back, and fail on a camera's odd ones.
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode == "F" or image.mode.startswith("I"):  # `convert` would clip these instead of scaling them
        image = Image.fromarray(_in_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    return image if turn is None else image.transpose(turn)


def _in_8_bits(levels: np.ndarray) -> np.ndarray:
    """A file seldom says how much of its range it uses, so white is the least usual one that holds all its values."""
    levels = np.nan_to_num(levels.astype(np.float32), posinf=0, neginf=0) if levels.dtype.kind == "f" else levels
    peak = float(levels.max())
    white = 1 if peak < _OVERSHOOT else next((2**bits - 1 for bits in _DEPTHS if peak < 2**bits), peak)
    return np.rint(levels * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
