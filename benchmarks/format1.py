"""Untrained models of the default architectures, written by the code of format 1. Their speed is a trained one's."""

from pathlib import Path

import numpy as np
from dua.core.settings import Architecture
from dua.server.stem import starting_model

for name, backbone, size in (("photos", "vit_small_patch14_dinov2.lvd142m", 224), ("digits", "patches", 32)):
    architecture = Architecture(backbone=backbone, size=size, hidden=(1024,))
    pixels = np.random.default_rng(0).integers(0, 256, (50, 1 if name == "digits" else 3, size, size), np.uint8)
    starting_model(architecture, pixels, tuple("0123456789"), 0).save(Path(f"format1-{name}"))
