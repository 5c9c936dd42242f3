"""Choosing a kind for each column, as an analyst would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from sqldi.model.columns import Kind
from sqldi.model.evidence import Evidence, is_named_as_code, is_named_as_identifier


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


@dataclass(frozen=True)
class ColumnFacts:
    """What the table's definition says about a column."""

    name: str
    type_name: str
    family: Family
    is_primary_key: bool = False
    has_unique_index: bool = False
    is_foreign_key: bool = False


@dataclass(frozen=True)
class Choice:
    name: str
    type_name: str
    kind: Kind
    reason: str


def choose_kinds(
    columns: Sequence[ColumnFacts], evidence: Mapping[str, Evidence], given: Mapping[str, Kind]
) -> list[Choice]:
    seen = {column.name: evidence.get(column.name, Evidence()) for column in columns}
    identifiers = [
        column
        for column in columns
        if column.name not in given
        and _identifies_rows(column, seen[column.name], is_first=column is columns[0])
    ]
    key = next((name for name, kind in given.items() if kind is Kind.KEY), None)
    if key is None and identifiers:
        key = max(identifiers, key=_fitness_as_key).name

    def decide(column: ColumnFacts) -> tuple[Kind, str]:
        if column.name in given:
            return given[column.name], "as given"
        if column.name == key:
            return Kind.KEY, "primary key" if column.is_primary_key else "unique identifier"
        if column in identifiers:
            # Values that occur once each would add only noise to their rows.
            return Kind.IGNORED, f"unique, and {key} is the key"
        return _ordinary_kind(column, seen[column.name])

    return [Choice(column.name, column.type_name, *decide(column)) for column in columns]


def _identifies_rows(column: ColumnFacts, evidence: Evidence, *, is_first: bool) -> bool:
    if column.is_primary_key:
        return True
    if column.family in (Family.STRING, Family.UUID):
        return (column.has_unique_index or evidence.is_unique) and not evidence.is_prose
    if not evidence.is_whole:
        return False
    # Amounts can all differ too, so a number needs more than that to pass as an identifier.
    looks_the_part = is_named_as_identifier(column.name) or (is_first and evidence.is_serial)
    return column.has_unique_index or (evidence.is_unique and looks_the_part)


def _fitness_as_key(column: ColumnFacts) -> tuple[bool, ...]:
    return (
        column.is_primary_key,
        column.name.lower() == "id",
        column.has_unique_index,
        is_named_as_identifier(column.name),
    )


def _ordinary_kind(column: ColumnFacts, evidence: Evidence) -> tuple[Kind, str]:
    if column.is_foreign_key:
        return Kind.CATEGORICAL, "foreign key"
    if column.family is Family.STRUCTURED:
        return Kind.IGNORED, "not a plain value"
    if column.family is Family.TEMPORAL:
        return Kind.NUMERIC, "date or time"
    if column.family is Family.NUMBER:
        if evidence.is_whole and is_named_as_code(column.name):
            return Kind.CATEGORICAL, "code, by its name"
        if evidence.is_spread_like_codes:
            return Kind.CATEGORICAL, "code, by its values"
        return (Kind.CATEGORICAL, "flag") if evidence.is_flag else (Kind.NUMERIC, "quantity")
    if evidence.is_prose:
        return Kind.TEXT, "prose"
    return Kind.CATEGORICAL, "label"
