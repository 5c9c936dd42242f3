"""One table as a list to match: its key, the columns that say what a row is, and their cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import sql

from sqldi.engines.plan import choose
from sqldi.errors import InputError
from sqldi.model.arrays import Integers, Tokens
from sqldi.model.choosing import IGNORED, Choice
from sqldi.model.columns import Family, Scale
from sqldi.model.evidence import examine_numbers
from sqldi.model.kinds.key import KeyColumn
from sqldi.model.kinds.numeric import NumericColumn
from sqldi.model.matching.comparing import Field
from sqldi.model.naming import is_named_as_identifier
from sqldi.model.pairing import Cells
from sqldi.options import TrainOptions
from sqldi.pg.relation import Relation, SourceColumn
from sqldi.pg.session import fetch_row
from sqldi.query.deployed import Deployed, joined
from sqldi.query.row_vectors import token_sql
from sqldi.source.records import (
    DATED,
    LONGEST_CELL,
    Allowance,
    key_sql,
    read_columns,
    seconds_sql,
    spelling_sql,
)
from sqldi.source.snapshot import Source
from sqldi.spelling import option

_TEXT = pa.large_string()
_NO_TOKEN = sql.SQL("NULL::text")
_SPELLINGS = sql.SQL("""
SELECT {key}, count(*), min({token}) FROM {table} AS source WHERE {key} IS NOT NULL
GROUP BY 1 ORDER BY 1
""")


@dataclass(frozen=True)
class Listed:
    relation: Relation
    key: SourceColumn
    keys: Tokens
    columns: list[Cells]
    # What the model calls each key. NULL without a model.
    tokens: Tokens
    # Where the keys are one column's values, the number of rows that have each.
    counts: Integers | None = None


def read_spellings(
    source: Source,
    model: Deployed | None,
    name: str,
    allowance: Allowance,
    advance: Callable[[], None],
) -> Listed:
    column = source.columns[name]
    query = _SPELLINGS.format(
        key=key_sql(column),
        token=token_sql(model, column) or _NO_TOKEN,
        table=source.relation.identifier,
    )
    keys, counts, tokens = read_columns(
        source.connection, query, [_TEXT, pa.int64(), _TEXT], [0], allowance, advance
    )
    cells = Cells(name, Field(pc.utf8_slice_codeunits(keys, 0, LONGEST_CELL)))
    return Listed(source.relation, column, keys, [cells], tokens, counts.to_numpy())


def read_rows(
    source: Source,
    model: Deployed | None,
    named: Sequence[str],
    allowance: Allowance,
    advance: Callable[[], None],
    *,
    has_vectors: bool,
) -> Listed:
    """Read the `named` columns, and the others too if one of those is not this table's."""
    stored = list(source.columns.values())
    choices = {choice.name: choice for choice in choose(source, TrainOptions())}
    key = _key(source, model, list(choices.values()))
    only_named = bool(named) and all(name in source.columns for name in named)
    columns = [
        column
        for column in stored
        if column.facts.name in named
        or not (only_named or column.facts.family is Family.STRUCTURED or column in key.parts)
    ]
    dated = [column for column in columns if column.facts.scale in DATED]
    expressions = [
        key_sql(key),
        token_sql(model if has_vectors else None, key) or _NO_TOKEN,
        *(spelling_sql(c) or source.text_sql(c.facts.name, LONGEST_CELL) for c in columns),
        *map(seconds_sql, dated),
    ]
    query = sql.SQL("SELECT {} FROM {} AS source").format(
        joined(expressions), source.relation.identifier
    )
    types = [_TEXT] * (2 + len(columns)) + [pa.float64()] * len(dated)
    compared = [n for n, column in enumerate(columns, 2) if column is not key or only_named]
    keys, tokens, *cells = read_columns(
        source.connection, query, types, compared, allowance, advance
    )
    seconds = {c.facts.name: each for c, each in zip(dated, cells[len(columns) :], strict=True)}
    found = []
    for column, texts in zip(columns, cells, strict=False):
        name = column.facts.name
        is_identifier = name not in named and _is_surrogate(column, choices[name], texts, key)
        if is_identifier and (column is key or examine_numbers(name, texts, len(texts)).is_serial):
            continue
        field = Field(texts)
        if name in seconds:
            field = Field(texts, seconds[name].to_numpy(zero_copy_only=False), is_date=True)
        elif _is_amount(column, choices[name], texts):
            field = Field(texts, texts.cast(pa.float64()).to_numpy(zero_copy_only=False))
        found.append(Cells(name, field, is_identifier))
    return Listed(source.relation, key, keys, found, tokens)


def _key(source: Source, model: Deployed | None, choices: list[Choice]) -> SourceColumn:
    names = []
    for trained in model.usable_columns if model else ():
        if trained.kind.is_key and source.columns.keys() >= set(trained.source_names):
            if trained.parts:
                source.add_key(trained.parts)
            names.append(trained.name)
    names += [choice.name for choice in choices if choice.kind == KeyColumn.kind]
    names += [c.name for c in choices if _seems_unique(source.columns[c.name], c)]
    # A sample may have missed a repeat, and a model's key may name an entity of many rows.
    for key in (source.columns[name] for name in dict.fromkeys(names) if name in source.columns):
        query = sql.SQL("SELECT count(*) = count(DISTINCT {}) FROM {}")
        if fetch_row(source.connection, query.format(key_sql(key), source.relation.identifier))[0]:
            return key
    raise InputError(
        f"{source.relation.name} has no key: no column was found that names each row once.",
        f"Add one: ALTER TABLE {source.relation.name} ADD row_id bigint GENERATED ALWAYS AS "
        "IDENTITY PRIMARY KEY. In a view, call a unique column id. To match the spellings of one "
        f"column, give {option('column')}.",
    )


def _seems_unique(column: SourceColumn, choice: Choice) -> bool:
    return choice.kind in (IGNORED, KeyColumn.kind) and column.facts.family is not Family.STRUCTURED


def _is_surrogate(column: SourceColumn, choice: Choice, texts: Tokens, key: SourceColumn) -> bool:
    """Names and addresses can all differ too, and still say what a row is."""
    is_string = column.facts.family is Family.STRING
    has_label = is_named_as_identifier(column.facts.name)
    if column is key:
        worded = pc.mean(pc.match_substring_regex(texts, r"\S[ @]\S")).as_py() or 0
        return not (is_string and not has_label and worded > 0.5)
    if not _seems_unique(column, choice) or (is_string and not has_label):
        return False
    return bool(pc.count_distinct(texts).as_py() == len(texts) - texts.null_count)


def _is_amount(column: SourceColumn, choice: Choice, texts: Tokens) -> bool:
    if column.facts.scale is not Scale.NUMBER or choice.kind != NumericColumn.kind:
        return False
    # Long whole numbers of one length are codes, such as a date that is written 19560409.
    lengths = pc.binary_length(texts.drop_null()).to_numpy()
    is_whole = not pc.any(pc.match_substring(texts, ".")).as_py()
    return not (is_whole and len(lengths) and lengths.min() >= 6 and np.ptp(lengths) == 0)
