"""The columns of a table that exists, and which of a source's columns fills each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from sqldi.errors import InputError
from sqldi.ingest import exact
from sqldi.ingest.options import DATE_TYPES, NUMBER_TYPES
from sqldi.names import MAX_NAME_BYTES, letters
from sqldi.pg.session import Connection, fetch_row
from sqldi.spelling import option

_SHORT_NAMES = {
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
    "time without time zone": "time",
}
_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), atttypid, atttypmod, attgenerated <> '',
       atthasdef OR attidentity <> '' OR typdefaultbin IS NOT NULL
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
WHERE attrelid = %s::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_TYPE = """
SELECT format_type(t.oid, NULL), typtype, typcategory, typtypmod,
       coalesce(nullif(typbasetype, 0), rngsubtype, typelem),
       ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
FROM pg_type t LEFT JOIN pg_range ON t.oid IN (rngtypid, rngmultitypid) WHERE t.oid = %s::oid
"""
_MONEY = r"SELECT scale(0::money::numeric), substring(1.5::money::text FROM '1(\D+)5')"
# The modifiers of numeric, varchar and char are stored with this added.
_MODIFIER_OFFSET = 4
_MICROSECOND_DIGITS = 6


@dataclass(frozen=True)
class BaseType:
    """What lies under a column's domains and modifiers."""

    name: str
    rule: exact.Rule | None = None
    is_string: bool = False
    labels: tuple[str, ...] = ()
    # For a type that only the server can judge: the type that a value must mean the same in.
    judged_as: str | None = None


@dataclass(frozen=True)
class TableColumn:
    name: str
    sql_type: str
    base: BaseType
    is_generated: bool
    # It has a default, is an identity or is generated.
    fills_itself: bool

    def misfit(self, sighting: str, advice: str = "Mend the value") -> InputError:
        return InputError(
            f"Column {self.name} is {self.sql_type}, and {sighting}, which that type cannot hold "
            "exactly.",
            f"{advice}, or give {option('alter', True)} to let the data choose the table's types.",
        )


def family(sql_type: str) -> str:
    """Return the type whose spellings this one shares. PostgreSQL reads the "text" ones itself."""
    if sql_type in (*NUMBER_TYPES, "smallint", "real", "money"):
        return "numeric"
    if sql_type in DATE_TYPES:
        return "timestamp"
    return sql_type if sql_type in ("boolean", "time") else "text"


def read_design(connection: Connection, oid: int) -> list[TableColumn]:
    base_type = cache(partial(_base_type, connection))
    rows = connection.execute(_COLUMNS, [oid]).fetchall()
    return [
        TableColumn(name, _short(sql_type), base_type(type_oid, modifier), *flags)
        for name, sql_type, type_oid, modifier, *flags in rows
    ]


def _short(sql_type: str) -> str:
    return _SHORT_NAMES.get(sql_type, sql_type)


def _base_type(connection: Connection, oid: int, modifier: int) -> BaseType:
    name, kind, category, own_modifier, inner_oid, labels = fetch_row(connection, _TYPE, [oid])
    name = _short(name)
    if kind == "d":
        return _base_type(connection, inner_oid, own_modifier)
    if category in ("A", "R"):
        inner = _base_type(connection, inner_oid, modifier)
        if category == "R":
            return BaseType(name, inner.rule and exact.Bounds(inner.rule))
        rule = exact.Elements(inner.rule, inner.name in ("json", "jsonb"))
        return BaseType(name, rule, judged_as=inner.judged_as and f"{inner.judged_as}[]")
    if name == "money":
        decimals, mark = fetch_row(connection, _MONEY)
        return BaseType(name, exact.Decimals(decimals, mark or "."))
    base = BaseType(name, _rule(name, modifier), category == "S", tuple(labels))
    if kind == "c":
        return replace(base, judged_as="text")
    return replace(base, judged_as=name) if name == "interval" and modifier >= 0 else base


def _rule(name: str, modifier: int) -> exact.Rule | None:
    size = modifier - _MODIFIER_OFFSET
    match name:
        case "smallint" | "integer" | "bigint":
            return exact.Decimals(0)
        case "numeric" if modifier >= 0:
            # The scale is a signed number in the lowest 11 bits.
            return exact.Decimals(((size & 0x7FF) ^ 0x400) - 0x400)
        case "real" | "double precision":
            return exact.Floating(np.float32 if name == "real" else np.float64)
        case "character" | "character varying" if modifier >= 0:
            return exact.Length(size, is_padded=name == "character")
        case "name" | '"char"':
            return exact.Length(MAX_NAME_BYTES if name == "name" else 1, in_bytes=True)
        case "date" | "timestamp" | "timestamptz" | "time" | "time with time zone":
            return exact.temporal(name, _MICROSECOND_DIGITS if modifier < 0 else modifier)
        case "interval":
            return exact.temporal(name, _MICROSECOND_DIGITS)
        case "uuid":
            return exact.Uuid()
    return None


def match_columns(
    design: Sequence[TableColumn], headers: Sequence[str], names: Sequence[str]
) -> dict[int, TableColumn]:
    """Return the table's column for each position in the source that has one.

    Without headers they go by position, and only the generated columns may be absent.
    """
    tests: list[Callable[[int, str], bool]] = [
        lambda position, name: headers[position] == name,
        lambda position, name: names[position] == name,
        lambda position, name: letters(names[position]) == letters(name),
    ]
    free = {column.name: column for column in design}
    matched: dict[int, TableColumn] = {}
    for is_same in tests:
        for position in sorted(set(range(len(names))) - matched.keys()):
            found = [name for name in free if is_same(position, name)]
            if len(found) == 1:
                matched[position] = free.pop(found[0])
    if not matched and not any(headers):
        for columns in (design, [column for column in design if not column.is_generated]):
            if len(columns) == len(headers):
                return dict(enumerate(columns))
    return matched


def check_columns(missing: Sequence[str], extra: Sequence[str]) -> None:
    faults, changes = [], []
    if extra:
        faults.append(f"the table has no column {', '.join(extra)}")
        changes.append(f"add {', '.join(extra)}")
    if missing:
        faults.append(f"the data has no column {', '.join(missing)}")
        changes.append(f"drop {', '.join(missing)}")
    if faults:
        raise InputError(
            f"The columns differ: {', and '.join(faults)}.",
            f"Make them agree, or give {option('alter', True)} to {' and '.join(changes)}.",
        )
