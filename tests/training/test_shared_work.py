"""What lets several machines read one snapshot and fill one table. It needs no Spark."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from psycopg import sql

from sqldi.errors import SqldiError
from sqldi.model.arrays import as_tokens
from sqldi.model.fold import Folded
from sqldi.options import TrainOptions
from sqldi.pg.relation import find_relation
from sqldi.pg.session import training_session
from sqldi.source.slices import slice_restrictions
from sqldi.source.snapshot import open_source
from sqldi.store.catalog import staged_model
from sqldi.store.shared_writing import shared_writing
from support.models import column_of, value_of

pytestmark = pytest.mark.usefixtures("purchases")


def part(*keys):
    ones = np.ones(len(keys))
    return Folded(
        as_tokens(list(keys)), ones.astype(int), np.ones((len(keys), 3), np.float32), ones
    )


def test_a_cut_off_repeated_or_late_task_writes_nothing(dsn):
    with training_session(dsn) as connection:
        relation = find_relation(connection, "purchases")
        with staged_model(connection, relation, TrainOptions(dimensions=4)) as model:
            writing = shared_writing(dsn, model, 1, 0.5, rows_by_partition={0: 2, 1: 1})
            with writing as writer, ThreadPoolExecutor(4) as pool:
                with pytest.raises(SqldiError, match="other rows"):
                    writer.write(0, part("a"))
                list(pool.map(writer.write, [0, 1] * 4, [part("a", "b"), part("c")] * 4))
            with pytest.raises(SqldiError):
                writer.write(1, part("c"))
            tokens = sql.SQL("SELECT token FROM {} ORDER BY 1").format(model.vectors.name)
            assert column_of(connection, tokens) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("definition", "slices"),
    [
        ("TABLE source AS TABLE purchases", 5),
        ("TABLE source AS TABLE purchases LIMIT 3", 1),
        ("MATERIALIZED VIEW source AS TABLE purchases", 5),
        ("VIEW source AS TABLE purchases", 1),
        ("TABLE source (id text); ALTER TABLE purchases INHERIT source", 5),
    ],
)
def test_slices_hold_every_row_once(db, dsn, definition, slices):
    db.execute(f"CREATE {definition}")
    with open_source(dsn, find_relation(db, "source")) as source:
        restrictions = slice_restrictions(source, 5)
    queries = [sql.SQL("SELECT id FROM source {}").format(where) for where in restrictions]
    ids = [key for query in queries for key in column_of(db, query)]
    assert len(restrictions) == slices
    assert len(ids) == len(set(ids)) == value_of(db, "SELECT count(*) FROM source")
