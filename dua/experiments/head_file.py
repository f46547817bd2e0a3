"""Several heads for one trunk, in one file."""

from collections.abc import Mapping
from pathlib import Path

from dua.base import tensorfile
from dua.base.tensorfile import prefixed, under
from dua.networks.classifier.heads import Head
from dua.networks.classifier.runtime import snapshot, to_arrays, to_state


class _HeadsHeader(tensorfile.Header):
    KIND = "heads"
    configs: list[int]


def save_heads(path: Path, heads: Mapping[int, Head]) -> None:
    """Write heads by their configurations."""
    arrays = {k: v for config, head in heads.items() for k, v in prefixed(config, to_arrays(snapshot(head))).items()}
    tensorfile.save(path, _HeadsHeader(configs=list(heads)), arrays)


def load_heads(path: Path) -> dict[int, Head]:
    """Read what `save_heads` wrote."""
    header, arrays = tensorfile.load(path, _HeadsHeader)
    return {config: Head.from_state(config, to_state(under(config, arrays))) for config in header.configs}
