"""The life of a model version in the catalog: staged, filled, sealed and deployed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from uuid import UUID

import psycopg
from psycopg import sql
from psycopg.types.json import Jsonb

from sqldi.model.columns import Column
from sqldi.model.fold import ColumnTotals
from sqldi.model.vocabulary import ColumnVocabulary
from sqldi.options import TrainOptions
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection, fetch_row
from sqldi.store.stored_model import StoredModel

_STAGE = """
SELECT id, sqldi._vector_table_name(id) FROM sqldi._stage_model(%s::oid, %s::integer, %s) AS id
"""

_ADD_COLUMN = """
INSERT INTO sqldi._owned_columns (
    object, model_id, column_id, column_name, kind, column_type, tokens, rows, centroid, origin,
    null_positions, null_tokens, cuts, bucket_tokens, bucket_lows, bucket_highs, bucket_rows)
VALUES (%s::oid, %s, %s, %s, %s, %s::oid, %s, %s, %s::float8[], %s, %s::float8[], %s::text[],
        %s::float8[], %s::text[], %s::float8[], %s::float8[], %s::bigint[])
"""

# An interrupt can arrive just after the commit, and then the model must stay.
_DISCARD_UNSEALED = """
SELECT sqldi._discard_model(model_id) FROM sqldi._owned_models
WHERE model_id = %s AND version IS NULL
"""


@contextmanager
def exclusive_training(connection: Connection, relation: Relation) -> Iterator[None]:
    """Be the relation's only trainer, and clear away leftovers and old versions around that."""
    connection.execute("SELECT sqldi._prune()")
    connection.execute("SELECT sqldi._lock_for_training(%s::oid)", [relation.oid])
    try:
        yield
    finally:
        # Closing would free the lock too, but perhaps only after the next run has asked for it.
        # Whatever fails here is made up for by that run.
        with suppress(psycopg.Error):
            connection.execute("SELECT pg_advisory_unlock_all()")
            connection.execute("SELECT sqldi._prune()")


@dataclass(frozen=True)
class StagedModel:
    connection: Connection
    relation: Relation
    model_id: UUID
    vector_table: sql.Identifier

    def add_column(
        self,
        column_id: int,
        column: Column,
        type_oid: int,
        totals: ColumnTotals,
        vocabulary: ColumnVocabulary | None,
    ) -> None:
        bucket_arrays: list[object] = [None] * 5
        if vocabulary is not None and (buckets := vocabulary.buckets) is not None:
            arrays = (buckets.cuts, vocabulary.tokens, buckets.lows, buckets.highs, buckets.rows)
            bucket_arrays = [array.tolist() for array in arrays]
        centroid = totals.centroid
        self.connection.execute(
            _ADD_COLUMN,
            [
                self.relation.oid,
                self.model_id,
                column_id,
                column.name,
                column.kind.value,
                type_oid,
                totals.tokens,
                totals.rows,
                None if centroid is None else centroid.tolist(),
                column.origin,
                list(column.null_positions) or None,
                list(column.null_tokens) or None,
                *bucket_arrays,
            ],
        )

    def publish(
        self, source_rows: int, activity: object, base: StoredModel | None, *, deploy: bool
    ) -> int:
        """Make the model a version, and return its number. `base` is what a refresh began with."""
        lineage = [None, None] if base is None else [base.version, base.learned_at]
        (version,) = fetch_row(
            self.connection,
            "SELECT sqldi._seal_model(%s, %s, %s, %s, %s)",
            [self.model_id, source_rows, activity and Jsonb(activity), *lineage],
        )
        if deploy:
            self.connection.execute(
                "SELECT sqldi.deploy(%s::oid, %s)", [self.relation.oid, version]
            )
        return int(version)


@contextmanager
def staged_model(
    connection: Connection, relation: Relation, options: TrainOptions
) -> Iterator[StagedModel]:
    """Register a model, and run the block in the one transaction that fills and publishes it."""
    model_id, table = fetch_row(
        connection, _STAGE, [relation.oid, options.dimensions, Jsonb(asdict(options))]
    )
    try:
        with connection.transaction():
            yield StagedModel(connection, relation, model_id, sql.Identifier("sqldi_models", table))
    except BaseException:
        with suppress(psycopg.Error):
            connection.execute(_DISCARD_UNSEALED, [model_id])
        raise
