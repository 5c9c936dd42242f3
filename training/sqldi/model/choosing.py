"""Choosing a kind for each column, as an analyst would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqldi.model.columns import ColumnFacts, Family, key_name
from sqldi.model.evidence import Evidence
from sqldi.model.kinds import KINDS
from sqldi.model.kinds.categorical import CategoricalColumn
from sqldi.model.kinds.key import KeyColumn
from sqldi.model.naming import FRAME_INDEX, is_named_as_identifier

IGNORED = "ignored"


@dataclass(frozen=True)
class Choice:
    name: str
    type_name: str
    # A name in KINDS, or IGNORED.
    kind: str
    reason: str
    # The columns of a composite key.
    parts: tuple[str, ...] = ()
    is_related: bool = False

    @property
    def is_trained(self) -> bool:
        return self.kind != IGNORED


def primary_key_parts(columns: Sequence[ColumnFacts], given: Mapping[str, str]) -> tuple[str, ...]:
    """Return a composite primary key, unless another key is given or a part is to be left out."""
    places = {column.name: column.key_place for column in columns if column.key_place}
    if KeyColumn.kind in given.values() or any(given.get(name) == IGNORED for name in places):
        return ()
    return tuple(sorted(places, key=places.__getitem__))


def composite_choice(parts: Sequence[str], reason: str) -> Choice:
    return Choice(key_name(parts), "record", KeyColumn.kind, reason, tuple(parts))


def choose_kinds(
    columns: Sequence[ColumnFacts],
    evidence: Mapping[str, Evidence],
    given: Mapping[str, str],
    composite: Choice | None = None,
    counter: str | None = None,
) -> list[Choice]:
    """`counter` is the part of the composite key that only numbers rows, if it has one."""
    seen = {column.name: evidence.get(column.name, Evidence()) for column in columns}
    first = next((column for column in columns if column.name != FRAME_INDEX), None)
    identifiers = [
        column
        for column in columns
        if column.name not in given
        and _identifies_rows(column, seen[column.name], is_first=column is first)
    ]
    key = next((name for name, kind in given.items() if kind == KeyColumn.kind), None)
    if composite is not None:
        key = composite.name
    elif key is None and identifiers:
        key = max(identifiers, key=_fitness_as_key).name

    def decide(column: ColumnFacts) -> tuple[str, str]:
        if column.name in given:
            return given[column.name], "as given"
        if column.name == counter:
            return IGNORED, "only numbers rows, as a part of the key"
        if composite is not None and column.name in composite.parts:
            return _kind_of_part(column, seen[column.name])
        if column.name == key:
            return KeyColumn.kind, "primary key" if column.is_primary_key else "unique identifier"
        if column in identifiers:
            # Values that occur once each would add only noise to their rows.
            return IGNORED, f"unique, and {key} is the key"
        return _ordinary_kind(column, seen[column.name])

    choices = [Choice(column.name, column.type_name, *decide(column)) for column in columns]
    return choices if composite is None else [*choices, composite]


def _kind_of_part(column: ColumnFacts, evidence: Evidence) -> tuple[str, str]:
    if not column.is_foreign_key:
        if evidence.is_unique and not evidence.is_prose:
            return IGNORED, "unique, and a part of the key"
        if evidence.is_whole:
            return CategoricalColumn.kind, "repeats, as a part of the key"
    return _ordinary_kind(column, evidence)


def _identifies_rows(column: ColumnFacts, evidence: Evidence, *, is_first: bool) -> bool:
    if column.is_primary_key:
        return True
    if column.family in (Family.STRING, Family.UUID):
        return (column.has_unique_index or evidence.is_unique) and not evidence.is_prose
    if not evidence.is_whole:
        return False
    # Amounts can all differ too, so a number needs more than that to pass as an identifier.
    is_named = is_named_as_identifier(column.name) or column.name == FRAME_INDEX
    looks_the_part = is_named or (is_first and evidence.is_serial)
    return column.has_unique_index or (evidence.is_unique and looks_the_part)


def _fitness_as_key(column: ColumnFacts) -> tuple[bool, ...]:
    return (
        column.is_primary_key,
        column.name != FRAME_INDEX,
        column.name.lower() == "id",
        column.has_unique_index,
        is_named_as_identifier(column.name),
    )


def _ordinary_kind(column: ColumnFacts, evidence: Evidence) -> tuple[str, str]:
    for name, kind in KINDS.items():
        if reason := kind.claim(column, evidence):
            return name, reason
    return IGNORED, "not a plain value"
