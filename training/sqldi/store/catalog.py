"""The life of a model version in the catalog: staged, filled, sealed and deployed.

An object has one run at a time: a second command is refused, and a queued job waits.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any
from uuid import UUID

import psycopg

from sqldi.errors import ConnectError
from sqldi.model.counts import Counted
from sqldi.model.fold import ColumnTotals
from sqldi.model.kinds import Column
from sqldi.model.kinds.base import TOKEN_VERSION
from sqldi.options import TrainOptions
from sqldi.pg.relation import Relation, SourceColumn
from sqldi.pg.session import CATALOG_PATH, Connection, as_json, configure, fetch_row
from sqldi.source.related import Followed, Related
from sqldi.store.parts import VECTORS, PartTable, part_tables
from sqldi.store.stored_model import StoredModel

_STAGE = "SELECT sqldi._stage_model(%s::oid, %s::integer, %s, %s::integer)"

# The fields are named as in a model file.
_ADD_COLUMNS = """
INSERT INTO sqldi._owned_columns (
    object, model_id, column_id, column_name, kind, column_type, tokens, rows, centroid, origin,
    cuts, bucket_tokens, bucket_lows, bucket_highs, bucket_rows, null_positions, null_tokens,
    novelty, fill_share, day_start, near_bounds, week_tokens, key_place, path,
    labels, label_tokens, label_type)
SELECT %s::oid, %s, c.*, labels, CASE WHEN labels IS NOT NULL THEN type END
FROM jsonb_to_recordset(%s) AS c (
    id smallint, name name, kind text, type oid, tokens bigint, rows bigint, centroid float8[],
    origin numeric, cuts float8[], bucket_tokens text[], bucket_lows float8[],
    bucket_highs float8[], bucket_rows bigint[], null_positions float8[], null_tokens text[],
    novelty real, fill_share float8, day_start float8, near_bounds float8[], week_tokens text[],
    key_place smallint, path jsonb, labels text[])
"""
_DESCRIBE = """
UPDATE sqldi._owned_models m
SET (row_constant, row_centroid) = (d.row_constant, d.row_centroid),
    related = sqldi._current_related(d.related, d.related_ids)
FROM jsonb_to_record(%s) AS d (
    row_constant real, row_centroid float8[], related jsonb, related_ids jsonb)
WHERE m.model_id = %s
"""

# A refreshed version lists the columns that it lacks, without tokens, so that it counts as broken.
_ADD_LOST_COLUMNS = """
INSERT INTO sqldi._owned_columns (
    object, model_id, column_id, column_name, kind, column_type, tokens, rows, is_dropped,
    key_place, path)
SELECT object, %(id)s, row_number() OVER (ORDER BY column_id) + (
           SELECT max(column_id) FROM sqldi._owned_columns WHERE model_id = %(id)s),
       column_name, kind, column_type, 0, 0, true, key_place,
       CASE WHEN path IS NOT NULL THEN '{}'::jsonb END
FROM sqldi._owned_columns
WHERE model_id = %(base)s AND (column_id = ANY (%(lost)s) OR key_place > 1 AND %(has_key)s)
"""

_THIS_TRANSACTION = """
SELECT pid, virtualxid FROM pg_catalog.pg_locks
WHERE pid = pg_backend_pid() AND virtualxid = virtualtransaction
"""
_LOCK = "SELECT sqldi._lock_for_training(%s::oid, %s, %s, %s)"

# An interrupt can arrive just after the commit, and then the model must stay.
_DISCARD_UNSEALED = """
SELECT sqldi._discard_model(model_id) FROM sqldi._owned_models
WHERE model_id = %s AND version IS NULL
"""


@contextmanager
def exclusive_training(
    connection: Connection, holder: Connection, relation: Relation, job_id: int | None = None
) -> Iterator[None]:
    """Be the relation's only trainer, and clear away leftovers and old versions around that.

    The lock is a transaction of `holder`, which commits at the end of the block. Until it is used
    for something else, it has no snapshot and no id, so it does not hold back vacuum.
    """
    connection.execute("SELECT sqldi._prune()")
    try:
        with holder.transaction():
            configure(holder, CATALOG_PATH)
            connection.execute(_LOCK, [relation.oid, *fetch_row(holder, _THIS_TRANSACTION), job_id])
            yield
    finally:
        # Whatever fails here is made up for by the next run.
        with suppress(psycopg.Error, ConnectError):
            connection.execute("SELECT sqldi._prune()")


def model_fields(rows: ColumnTotals, related: Related | None = None) -> dict[str, Any]:
    centroid = rows.centroid
    return {
        "row_constant": rows.constant,
        "row_centroid": None if centroid is None else centroid.tolist(),
        "related": related and related.description,
        "related_ids": related and related.ids,
    }


def column_fields(
    column_id: int,
    column: Column,
    source: SourceColumn | Followed,
    totals: ColumnTotals,
    counted: Counted | None,
) -> dict[str, Any]:
    centroid = totals.centroid
    return {
        "id": column_id,
        **column.reading_fields(),
        "type": source.type_oid,
        **(_type_fields(source) if isinstance(source, SourceColumn) else {}),
        "tokens": totals.tokens,
        "rows": totals.rows,
        "centroid": None if centroid is None else centroid.tolist(),
        **({} if counted is None else column.stored_fields(counted)),
    }


def _type_fields(source: SourceColumn) -> dict[str, Any]:
    return {
        "labels": source.labels,
        "key_parts": [
            {"name": part.facts.name, "type": part.type_oid, "labels": part.labels}
            for part in source.parts
        ],
    }


def _catalog_rows(columns: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A composite key has a row for each part. The first has its vectors."""
    spare_ids = count(max(column["id"] for column in columns) + 1)
    for column in columns:
        for place, part in enumerate(column.get("key_parts") or [{}], 1):
            own = {"id": next(spare_ids), "tokens": 0, "rows": 0} if place > 1 else column
            yield own | part | {"kind": column["kind"], "key_place": place if part else None}


@dataclass(frozen=True)
class StagedModel:
    connection: Connection
    relation: Relation
    model_id: UUID
    parts: dict[str, PartTable]

    @property
    def vectors(self) -> PartTable:
        return self.parts[VECTORS]

    def describe(self, model: dict[str, Any], columns: list[dict[str, Any]]) -> None:
        self.connection.execute(_DESCRIBE, [as_json(model), self.model_id])
        rows = as_json(list(_catalog_rows(columns)))
        self.connection.execute(_ADD_COLUMNS, [self.relation.oid, self.model_id, rows])

    def publish(
        self,
        source_rows: int,
        activity: object,
        sources: object,
        base: StoredModel | None,
        *,
        deploy: bool,
    ) -> int:
        """Make the model a version, and return its number. `base` is what a refresh began with."""
        lineage = [None, None] if base is None else [base.version, base.learned_at]
        (version,) = fetch_row(
            self.connection,
            "SELECT sqldi._seal_model(%s, %s, %s, %s, %s, %s)",
            [
                self.model_id,
                source_rows,
                activity and as_json(activity),
                as_json(sources),
                *lineage,
            ],
        )
        if base is not None and base.lost_columns:
            lost = [stored.column_id for stored in base.lost_columns]
            has_key = any(stored.parts for stored in base.lost_columns)
            ids = {"id": self.model_id, "base": base.model_id, "lost": lost, "has_key": has_key}
            self.connection.execute(_ADD_LOST_COLUMNS, ids)
        if deploy:
            self.connection.execute(
                "SELECT sqldi.deploy(%s::oid, %s)", [self.relation.oid, version]
            )
        return int(version)


@contextmanager
def staged_model(
    connection: Connection,
    relation: Relation,
    options: TrainOptions,
    parts: Iterable[str] = (VECTORS,),
    writer: Connection | None = None,
    token_version: int = TOKEN_VERSION,
) -> Iterator[StagedModel]:
    """Register a model, and run the block in the one transaction that fills and publishes it.

    That transaction is the writer's, if there is one.
    """
    writer = writer or connection
    with connection.transaction():
        (model_id,) = fetch_row(
            connection,
            _STAGE,
            [relation.oid, options.dimensions, as_json(asdict(options)), token_version],
        )
        for part in parts:
            connection.execute("SELECT sqldi._stage_part(%s, %s)", [model_id, part])
    try:
        with writer.transaction():
            yield StagedModel(writer, relation, model_id, part_tables(writer, model_id))
    except BaseException:
        with suppress(psycopg.Error, ConnectError):
            connection.execute(_DISCARD_UNSEALED, [model_id])
        raise
