"""Small copies of pictures, from which another stem can compute its own features."""

import io

import numpy as np
from PIL import Image

from dua.base.errors import DuaError
from dua.images.reading import fitted
from dua.protocol.architecture import Preprocessing

_QUALITY = 95


def to_copy(pixels: np.ndarray) -> bytes:
    """A stem's input as a JPEG file."""
    stream, image = io.BytesIO(), Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
    image.save(stream, "JPEG", quality=_QUALITY, subsampling=0)
    return stream.getvalue()


def from_copy(copy: bytes, spec: Preprocessing) -> np.ndarray:
    """The input of a stem with this preprocessing. A copy of the right shape is already framed."""
    try:
        image = Image.open(io.BytesIO(copy), formats=["JPEG"])
        pixels = np.atleast_3d(np.array(image)).transpose(2, 0, 1)
    except (OSError, Image.DecompressionBombError) as error:
        raise DuaError("the model's copy of a taught picture is damaged; teach from the pictures again") from error
    return pixels if pixels.shape == spec.shape else fitted(image.convert("RGB"), spec)
