"""What a table's definition says about a column, before any kind is chosen for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto


class Family(Enum):
    """Types, grouped by how they are treated."""

    NUMBER = auto()
    TEMPORAL = auto()
    STRING = auto()
    UUID = auto()
    # Booleans, enums, addresses: values that can only be equal or not.
    LABEL = auto()
    # Binary, JSON, arrays, vectors and whatever else has an inner structure.
    STRUCTURED = auto()


class Scale(StrEnum):
    """What a column's positions measure. All but NUMBER are in seconds."""

    NUMBER = auto()
    DATE = auto()
    TIMESTAMP = auto()
    TIME = auto()
    INTERVAL = auto()


@dataclass(frozen=True)
class ColumnFacts:
    name: str
    type_name: str
    family: Family
    # None for a type whose values cannot be placed on a line.
    scale: Scale | None = None
    is_primary_key: bool = False
    has_unique_index: bool = False
    is_foreign_key: bool = False
    # Its place in a primary key of several columns, from 1.
    key_place: int | None = None
    # None unless it is an array.
    element_family: Family | None = None


def key_name(parts: Sequence[str]) -> str:
    """Name a composite key as sqldi.columns does."""
    return f"({', '.join(parts)})"
