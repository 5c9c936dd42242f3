"""Choosing a kind for each column, as an analyst would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqldi.model.columns import ColumnFacts, Family
from sqldi.model.evidence import Evidence, is_named_as_identifier
from sqldi.model.kinds import KINDS
from sqldi.model.kinds.key import KeyColumn

IGNORED = "ignored"


@dataclass(frozen=True)
class Choice:
    name: str
    type_name: str
    # A name in KINDS, or IGNORED.
    kind: str
    reason: str

    @property
    def is_trained(self) -> bool:
        return self.kind != IGNORED


def choose_kinds(
    columns: Sequence[ColumnFacts], evidence: Mapping[str, Evidence], given: Mapping[str, str]
) -> list[Choice]:
    seen = {column.name: evidence.get(column.name, Evidence()) for column in columns}
    identifiers = [
        column
        for column in columns
        if column.name not in given
        and _identifies_rows(column, seen[column.name], is_first=column is columns[0])
    ]
    key = next((name for name, kind in given.items() if kind == KeyColumn.kind), None)
    if key is None and identifiers:
        key = max(identifiers, key=_fitness_as_key).name

    def decide(column: ColumnFacts) -> tuple[str, str]:
        if column.name in given:
            return given[column.name], "as given"
        if column.name == key:
            return KeyColumn.kind, "primary key" if column.is_primary_key else "unique identifier"
        if column in identifiers:
            # Values that occur once each would add only noise to their rows.
            return IGNORED, f"unique, and {key} is the key"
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


def _ordinary_kind(column: ColumnFacts, evidence: Evidence) -> tuple[str, str]:
    for name, kind in KINDS.items():
        if reason := kind.claim(column, evidence):
            return name, reason
    return IGNORED, "not a plain value"
