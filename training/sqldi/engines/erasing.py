"""Removing every trace of deleted values from a table's model, while it goes on serving."""

import time

from sqldi.engines.progress import Progress
from sqldi.engines.run import TrainResult, train
from sqldi.errors import SqldiError
from sqldi.model.choosing import IGNORED
from sqldi.options import RunOptions, TrainOptions
from sqldi.pg.relation import Relation, describe_columns, find_relation
from sqldi.pg.session import Connection, fetch_row, training_session
from sqldi.store.stored_model import current_model

_WAIT_SECONDS = 10

_DROP_OTHERS = """
SELECT sqldi.drop_version(object, version) FROM sqldi._owned_models
WHERE object = %s::oid AND version < %s
"""
# An orphan's object is not known, so this lists all of its owner's.
_REMAINING = """
SELECT string_agg(part_table::text, ', ')
FROM sqldi._orphans, sqldi._part_tables(model_id) JOIN pg_class ON oid = part_table
WHERE relowner = (SELECT relowner FROM pg_class WHERE oid = %s::oid)
"""


def erase(dsn: str, table: str, progress: Progress | None = None) -> TrainResult:
    """A refresh would not do, because it keeps what was learned from the deleted rows."""
    with training_session(dsn) as connection:
        relation = find_relation(connection, table)
        options = _as_last_trained(connection, relation)
    result = train(dsn, table, options, progress, may_be_empty=True, as_followed=True)
    with training_session(dsn) as connection:
        connection.execute(_DROP_OTHERS, [relation.oid, result.version])
        connection.execute("SELECT sqldi._erase_job_errors(%s::oid)", [relation.oid])
        _require_tables_dropped(connection, relation)
    return result


def _as_last_trained(connection: Connection, relation: Relation) -> TrainOptions:
    """Name every column's kind, so that none comes into the model that was not in it."""
    connection.execute("SELECT sqldi._require_trained(%s::oid)", [relation.oid])
    base = current_model(connection, relation)
    trained = {c.column.name: c.column.kind for c in base.usable_columns}
    kinds = {name: trained.get(name, IGNORED) for name in describe_columns(connection, relation)}
    return TrainOptions.from_mapping(base.options).run_with(RunOptions()).with_kinds(kinds)


def _require_tables_dropped(connection: Connection, relation: Relation) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while remaining := fetch_row(connection, _REMAINING, [relation.oid])[0]:
        if time.monotonic() > deadline:
            raise SqldiError(
                f"The new model of {relation.name} is deployed, but older vectors are still "
                f"stored, in {remaining}.",
                "End the transactions and drop the views that use those tables. Then run: "
                "SELECT sqldi.follow_ddl();",
            )
        time.sleep(0.2)
        connection.execute("SELECT sqldi._remove_dead_objects()")
