"""The server's choice of the arithmetic that devices use."""

from dua.base.settings import Settings


class Precision(Settings):
    """The matrices that devices multiply in 8 bits, and why."""

    quantised: tuple[str, ...] = ()
    reason: str

    def __str__(self) -> str:
        return f"devices compute {'partly in 8 bits' if self.quantised else 'in float'}: {self.reason}"
