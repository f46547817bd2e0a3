"""The specialists' changes D_t, added in proportion to the user's shares s_t of the tasks: sum_t s_t D_t."""

import torch

from dua.networks.adapters import Change, LowRank
from dua.networks.classifier.model import Model
from dua.protocol.upload import Upload
from dua.server.holdings import ServerRelease
from dua.server.specialists.assembly import assemble
from dua.server.specialists.shares import user_shares


def merge(release: ServerRelease, upload: Upload | None) -> Model:
    """The specialists merged for the shares that the upload shows."""
    shares, changes = user_shares(upload, len(release.specialists)), Change()
    kept = [
        (each.change, share) for each, share in zip(release.specialists, shares.tolist(), strict=True) if each.change
    ]
    for layer in kept[0][0]:
        ups, downs = [own[layer].up for own, _ in kept], [share * own[layer].down for own, share in kept]
        changes[layer] = LowRank(torch.cat(ups, 1), torch.cat(downs))
    return assemble(release.device, release.specialists, changes, shares)
