"""Which network a file holds, and the pixels that it takes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dua.base.settings import Count, Settings, Share

Side = Annotated[Count, Field(le=1024)]


class Framing(Settings):
    """How a backbone's photographs were cut and scaled when it was pretrained."""

    crop: Annotated[float, Field(ge=0.5, le=1)] = 1  # the central square's side, as a share of the shorter side
    interpolation: Literal["bicubic", "bilinear"] = "bicubic"


class Preprocessing(Framing):
    """How an image file becomes a stem's input."""

    style: Literal["thesis-digits", "framed-digits", "photos"]
    size: Side

    @property
    def shape(self) -> tuple[int, int, int]:
        """Channels, height and width."""
        return 1 if self.style == "framed-digits" else 3, self.size, self.size

    @classmethod
    def of(cls, backbone: str, size: int, framing: Framing) -> Self:
        """The preprocessing that this backbone needs."""
        styles = {"pixels": "thesis-digits", "patches": "framed-digits"}
        return cls.model_validate({"style": styles.get(backbone, "photos"), "size": size, **_own(framing)})


def _own(framing: Framing) -> dict[str, object]:
    return framing.model_dump(include=set(Framing.model_fields))


class StemSettings(Settings):
    """An architecture as params.yaml gives it, where a size of None is left to the data set."""

    backbone: str  # pixels, patches, or a timm model
    size: Side | None
    cut: str = "output"  # input, output, or the timm module at which the trunk starts
    pretrained: bool = True
    dropout: Share = 0
    hidden: tuple[Count, ...] = ()

    @model_validator(mode="after")
    def _is_buildable(self) -> Self:
        fixed = {"pixels": (28, "input"), "patches": (32, "output")}.get(self.backbone)
        if fixed and (self.size, self.cut) != fixed:
            raise ValueError(f"backbone {self.backbone} needs size {fixed[0]} and cut {fixed[1]}")
        return self

    @property
    def is_for_photos(self) -> bool:
        """Whether the backbone is one of timm's."""
        return self.backbone not in ("pixels", "patches")

    @property
    def needs_weights(self) -> bool:
        """Whether the backbone starts from a downloaded file."""
        return self.pretrained and self.is_for_photos

    def at(self, size: int, framing: Framing | None = None) -> Architecture:
        """The architecture for images of this size."""
        return Architecture.model_validate(self.model_dump() | {"size": size} | _own(framing or Framing()))


class Architecture(StemSettings, Framing):
    """A backbone, the place where its frozen part ends, and the dense layers that follow it."""

    size: Side

    @property
    def preprocessing(self) -> Preprocessing:
        """What its input must look like."""
        return Preprocessing.of(self.backbone, self.size, self)
