"""A backbone's pretrained weights, and the framing that they expect."""

from pathlib import Path

from dua.base.errors import DuaError
from dua.protocol.architecture import Framing

# Weights on the hub can change under their name. These are the revisions behind the figures in docs/.
_REVISIONS = {
    "vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
    "resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}
_FILE = "model.safetensors"
_KNOWN_FRAMINGS = {"vit_small_patch14_dinov2.lvd142m": Framing()}  # as timm has it, which takes seconds to import


def framing_of(backbone: str) -> Framing:
    """The `crop_pct` and interpolation that timm gives for these weights."""
    if backbone in _KNOWN_FRAMINGS:
        return _KNOWN_FRAMINGS[backbone]
    import timm

    if not (config := timm.get_pretrained_cfg(backbone)):
        return Framing()  # building the model will name the fault
    return Framing(
        crop=min(1, config.crop_pct), interpolation="bilinear" if config.interpolation == "bilinear" else "bicubic"
    )


def weights_file(backbone: str) -> Path:
    """Download the weights unless they are cached. For a pinned backbone, a cached file needs no network."""
    from huggingface_hub import hf_hub_download

    try:
        repository, name = (f"timm/{backbone}", _FILE) if backbone in _REVISIONS else _ask_timm(backbone)
        return Path(hf_hub_download(repository, name, revision=_REVISIONS.get(backbone)))
    except Exception as error:  # the hub's client raises many unrelated types
        raise DuaError(
            f"could not get {backbone} ({error!s:.200}); check the name, and that huggingface.co can be reached"
        ) from error


def _ask_timm(backbone: str) -> tuple[str, str]:
    import timm  # takes seconds, which the pinned backbones are spared

    config = timm.get_pretrained_cfg(backbone, allow_unregistered=False)
    if not (config and config.hf_hub_id):
        raise LookupError("timm lists no weights for it on the hub")
    return config.hf_hub_id, config.hf_hub_filename or _FILE
