"""A small table with a known structure, and ways to look at what training stored."""

import multiprocessing

import numpy as np
from psycopg import sql

from sqldi.engines.progress import Phase

# Vendors v0 to v9 are one group, and v10 to v19 the other.
CREATE_PURCHASES = """
CREATE TABLE purchases AS
SELECT 'c' || i AS id, 'v' || (i % 20) AS vendor,
       CASE WHEN i % 20 < 10 THEN 'fuel' ELSE 'food' END AS kind,
       CASE WHEN i % 20 < 10 THEN 'depot' ELSE 'school' END AS site,
       (CASE WHEN i % 20 < 10 THEN 50 ELSE 5000 END + i % 7)::numeric AS amount
FROM generate_series(1, 2000) i
"""


class Once:
    """Progress that runs an action when a phase is first reported; for WRITE, midway."""

    def __init__(self, phase, action):
        self.phase, self.action = phase, action

    def planned(self, plan):
        self.advanced(Phase.INSPECT, 0)

    def advanced(self, phase, percent):
        if phase is self.phase and (phase is not Phase.WRITE or percent > 96):
            self.phase = None
            self.action()


def run_in_a_child(function):
    """A fork has the libraries loaded already, which saves seconds a run."""
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join()
    return child.exitcode


def scalar(db, query, params=None):
    return db.execute(query, params).fetchone()[0]


def similarity(db, table, column, a, b):
    return scalar(db, "SELECT sqldi.similarity(%s, %s, %s, %s)", [table, column, a, b])


def assert_vendor_groups_separate(db, table="purchases"):
    query = "SELECT neighbor FROM sqldi.most_similar(%s, 'vendor', 'v1', 9)"
    nearest = {neighbor for (neighbor,) in db.execute(query, [table])}
    assert nearest == {f"v{number}" for number in range(10)} - {"v1"}


def stored_vectors(db, result, field="embedding"):
    """Return {(column, token): vector} for the model that a run made."""
    query = sql.SQL(
        "SELECT column_name, token, {}::real[] FROM {} JOIN sqldi._columns USING (column_id) "
        "WHERE model_id = %s"
    ).format(sql.Identifier(field), sql.Identifier("sqldi_models", f"m_{result.model_id.hex}"))
    return {
        (column, token): None if vector is None else np.array(vector)
        for column, token, vector in db.execute(query, [result.model_id], binary=True)
    }


def catalog_state(db):
    """Everything that a run can leave behind."""
    queries = {
        "objects": "SELECT * FROM sqldi._objects",
        "models": "SELECT model_id FROM sqldi._models",
        "columns": "SELECT model_id, column_id FROM sqldi._columns",
        "tables": "SELECT tablename FROM pg_tables WHERE schemaname = 'sqldi_models'",
        "jobs": "SELECT job_id FROM sqldi._jobs",
    }
    return {name: sorted(db.execute(query), key=str) for name, query in queries.items()}
