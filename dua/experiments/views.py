"""A user's or set's images, as a model's own stem sees them."""

from dua.base.examples import Examples, load_parts
from dua.inference.stem import Stem
from dua.pipeline import paths


def seen_by(stem: Stem, name: str, part: str) -> Examples:
    """The frozen stem's features are cached. A backbone that specialists have changed computes its own."""
    if not stem.specialised:
        return load_parts(paths.set_features(name))[part]
    images = load_parts(paths.set_images(name))[part]
    return images.with_inputs(stem.encode(images.inputs))
