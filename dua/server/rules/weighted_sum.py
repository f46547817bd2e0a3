"""The specialists' changes D_t, added in proportion to the user's shares s_t of the tasks: sum_t s_t D_t."""

from dua.networks.classifier.model import Model
from dua.networks.classifier.runtime import State
from dua.protocol.upload import Upload
from dua.server.holdings import ServerRelease
from dua.server.specialists.assembly import assemble
from dua.server.specialists.shares import user_shares


def merge(release: ServerRelease, upload: Upload | None) -> Model:
    """The specialists merged for the shares that the upload shows."""
    shares, changes = user_shares(upload, len(release.specialists)), State()
    for specialist, share in zip(release.specialists, shares.tolist(), strict=True):
        for layer, (up, down) in specialist.change.items():
            changes[layer] = share * up @ down + changes.get(layer, 0)
    return assemble(release.device, release.specialists, changes, shares)
