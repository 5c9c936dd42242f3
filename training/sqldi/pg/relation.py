"""A table or view, and its columns, as PostgreSQL's catalog describes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from psycopg import errors, postgres, sql

from sqldi.errors import InputError
from sqldi.model.columns import ColumnFacts, Family, Scale, key_name
from sqldi.pg.session import Connection

SCALES = {
    **dict.fromkeys(("int2", "int4", "int8", "numeric", "float4", "float8", "money"), Scale.NUMBER),
    "date": Scale.DATE,
    "timestamp": Scale.TIMESTAMP,
    "timestamptz": Scale.TIMESTAMP,
    "time": Scale.TIME,
    "timetz": Scale.TIME,
    "interval": Scale.INTERVAL,
}
# pg_type.typcategory: boolean, enum, network address, "char", and numbers such as oid.
_LABEL_CATEGORIES = "BEIZN"

RECORD_OID = postgres.types["record"].oid

_FIND = """
SELECT c.oid, c.oid::regclass::text, n.nspname, c.relname, c.relkind::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = to_regclass(%s)
"""

_COLUMNS = """
SELECT a.attname, format_type(a.atttypid, a.atttypmod), t.oid, a.atttypmod, t.typname,
       t.typcategory::text,
       -- A base type is an extension's, and its casts are part of its meaning.
       sqldi._is_junior(t.typowner) AND (t.typtype <> 'b' OR t.typelem <> 0),
       sqldi._labels_of(t.oid), a.attcollation, e.typname, e.typcategory::text,
       coalesce(i.is_primary, false), i.is_primary IS NOT NULL,
       EXISTS (SELECT FROM pg_constraint
               WHERE conrelid = a.attrelid AND contype = 'f' AND a.attnum = ANY (conkey)),
       (SELECT array_position(conkey, a.attnum) FROM pg_constraint
        WHERE conrelid = a.attrelid AND contype = 'p' AND cardinality(conkey) > 1)
FROM pg_attribute a
JOIN pg_type t ON t.oid = sqldi._base_type(a.atttypid)
LEFT JOIN pg_type e ON t.typcategory = 'A' AND e.oid = sqldi._base_type(t.typelem)
CROSS JOIN LATERAL (
    SELECT bool_or(indisprimary) FROM pg_index
    WHERE indrelid = a.attrelid AND indisunique AND indisvalid AND indpred IS NULL
      AND indnkeyatts = 1 AND indkey[0] = a.attnum) AS i (is_primary)
WHERE a.attrelid = %s::oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum
"""


@dataclass(frozen=True)
class Relation:
    oid: int
    # As it is written in SQL under the caller's search path.
    name: str
    identifier: sql.Identifier
    relkind: str

    @property
    def is_stored(self) -> bool:
        """Tell whether a scan is cheap and can be sampled, unlike a view's or a foreign table's."""
        return self.relkind in "rpm"


@dataclass(frozen=True)
class SourceColumn:
    facts: ColumnFacts
    # The base type, where the column has a domain.
    type_oid: int
    modifier: int
    base_type: str
    # Whether a less powerful role owns the type, and so could give it a cast that runs its code.
    has_junior_type: bool
    # An enum's labels, in order.
    labels: list[str] | None
    collation_oid: int
    # Only for the stand-in that `composite_column` makes.
    parts: tuple["SourceColumn", ...] = field(default=(), kw_only=True)

    @property
    def cell(self) -> sql.Composable:
        """The SQL that reads the column. A junior role's type is read as text."""
        if self.parts:
            return sql.SQL("ROW({})").format(sql.SQL(", ").join(part.cell for part in self.parts))
        name = sql.Identifier(self.facts.name)
        return sql.SQL("sqldi._printed({})").format(name) if self.has_junior_type else name


def composite_column(parts: Sequence[SourceColumn]) -> SourceColumn:
    """Describe a composite key as one column, whose cell is a row."""
    facts = ColumnFacts(key_name([part.facts.name for part in parts]), "record", Family.STRUCTURED)
    return SourceColumn(facts, RECORD_OID, -1, "record", False, None, 0, parts=tuple(parts))


def find_relation(connection: Connection, table: str) -> Relation:
    hint = (
        "Write the name as in SQL: with its schema if that is not on the search path, and in "
        "double quotes if it has capitals or blanks, as in '\"Sales Dept\".orders'."
    )
    try:
        found = connection.execute(_FIND, [table]).fetchone()
    except (errors.SyntaxError, errors.InvalidName, errors.FeatureNotSupported, UnicodeError):
        raise InputError(f"{table!r} is not a valid table name.", hint) from None
    if found is None:
        raise InputError(f"There is no table or view {table}.", hint)
    oid, name, schema, relation, relkind = found
    return Relation(oid, name, sql.Identifier(schema, relation), relkind)


def describe_columns(connection: Connection, relation: Relation) -> dict[str, SourceColumn]:
    columns = {}
    for row in connection.execute(_COLUMNS, [relation.oid]):
        name, type_name, type_oid, modifier, base_type, category, junior, labels = row[:8]
        collation, element, element_category, *keys = row[8:]
        facts = ColumnFacts(
            name, type_name, _family(base_type, category), SCALES.get(base_type), *keys
        )
        if element is not None:
            facts = replace(facts, element_family=_family(element, element_category))
        columns[name] = SourceColumn(
            facts, type_oid, modifier, base_type, junior, labels, collation
        )
    return columns


def _family(base_type: str, category: str) -> Family:
    if base_type in SCALES:
        return Family.NUMBER if SCALES[base_type] is Scale.NUMBER else Family.TEMPORAL
    if category == "S":
        return Family.STRING
    if base_type == "uuid":
        return Family.UUID
    if category in _LABEL_CATEGORIES or base_type in ("macaddr", "macaddr8"):
        return Family.LABEL
    return Family.STRUCTURED
