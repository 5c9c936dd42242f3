"""What the model knows about a source column."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum, auto


class Kind(StrEnum):
    KEY = auto()
    CATEGORICAL = auto()
    NUMERIC = auto()
    TEXT = auto()
    IGNORED = auto()


class Scale(StrEnum):
    """What a numeric column's positions measure. All but NUMBER are in seconds."""

    NUMBER = auto()
    DATE = auto()
    TIMESTAMP = auto()
    TIME = auto()
    INTERVAL = auto()


@dataclass(frozen=True)
class Column:
    """A trained column. A numeric one arrives as positions: its values less `origin`, if any."""

    name: str
    kind: Kind
    scale: Scale = Scale.NUMBER
    origin: Decimal | None = None
    # What counts as NULL: positions for a numeric column, and else tokens.
    null_positions: tuple[float, ...] = ()
    null_tokens: tuple[str, ...] = ()

    @property
    def has_decades(self) -> bool:
        """Powers of ten mean something only where position zero is a natural zero."""
        return self.scale is Scale.NUMBER and self.origin is None
