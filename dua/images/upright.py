"""A decoded picture of any depth, orientation and transparency, as plain RGB."""

import numpy as np
from PIL import Image

_DEPTHS = (8, 10, 12, 14, 16, 20, 24, 31, 32)
_DARKEST, _OVERSHOOT = 1 / 8, 1.25  # how far below and above its white a picture in floats may peak
_LIGHT = 160  # a drawing with nothing darker would fade on white
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180, 4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}  # fmt: skip


def upright(image: Image.Image, orientation: int) -> Image.Image:
    """A new RGB picture with 8 bits a channel, turned as this EXIF orientation says.

    Pillow's `exif_transpose` would write all other tags back, and fail on a camera's odd ones.
    """
    if image.mode == "F" or image.mode.startswith("I"):  # `convert` would clip these instead of scaling them
        image = Image.fromarray(in_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = _on_ground(image.convert("RGBA"))
    image = image.convert("RGB")
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _on_ground(image: Image.Image) -> Image.Image:
    """On white; or on black, if it is mostly clear and all that shows is light."""
    laid = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    is_mostly_clear = 2 * image.getchannel("A").histogram()[0] > image.width * image.height
    if is_mostly_clear and not any(laid.convert("L").histogram()[:_LIGHT]):
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
    return laid


def in_8_bits(levels: np.ndarray) -> np.ndarray:
    """A file seldom says how much of its range it uses, so white is the least usual one that holds all its values."""
    is_float, levels = levels.dtype.kind == "f", np.nan_to_num(levels.astype(np.float32), posinf=0, neginf=0)
    low, peak = float(levels.min()), float(levels.max())
    if low < -_DARKEST * abs(peak):  # signed, as from -1 to 1
        levels, white = levels - low, peak - low
    elif is_float:
        white = next((usual for usual in (1, 255, 65535) if _DARKEST < peak / usual < _OVERSHOOT), peak)
    else:
        white = next((2**bits - 1 for bits in (1, *_DEPTHS) if peak < 2**bits), peak)
    return np.rint(levels * np.float32(255 / max(white, 1e-30))).clip(0, 255).astype(np.uint8)
