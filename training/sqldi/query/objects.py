"""The tables and views that the caller can reach, each with the state of its model."""

from dataclasses import dataclass
from datetime import datetime

from psycopg.rows import class_row

from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection

_OBJECTS = """
WITH listed AS (
    SELECT c.oid, c.oid::regclass::text AS name, relkind, reltuples,
           m.object IS NOT NULL AS has_model
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN (SELECT DISTINCT object FROM sqldi._listed_models) m ON m.object = c.oid
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND coalesce(
        c.oid = %(oid)s::oid,
        m.object IS NOT NULL
        OR nspname !~ '^(pg_.*|information_schema|sqldi(_perf|_models)?)$' AND NOT relispartition
           AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
           AND c.oid NOT IN (SELECT objid FROM pg_depend
                             WHERE (classid, deptype) = ('pg_class'::regclass, 'e')))
      AND strpos(lower(c.oid::regclass::text), lower(%(search)s)) > 0
    ORDER BY has_model DESC, name LIMIT %(k)s OFFSET %(offset)s
)
SELECT name, CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view'
                          WHEN 'f' THEN 'foreign table' ELSE 'table' END AS kind,
       coalesce(nullif(reltuples, -1)::bigint, m.source_rows) AS rows,
       sqldi._owns(l.oid) AS is_owner,
       has_model OR sqldi._has_model(l.oid) AS has_model,
       m.version, m.trained_at, h.status, h.problem, h.remedy, h.changed_share,
       j.job_id, j.state AS job_state, j.percent AS job_percent
FROM listed l
LEFT JOIN sqldi._listed_models m ON m.object = l.oid AND m.is_deployed
LEFT JOIN LATERAL (SELECT * FROM sqldi._health(l.oid, NULL) WHERE has_model) h ON true
LEFT JOIN (SELECT DISTINCT ON (object) * FROM sqldi.training_jobs
           WHERE state IN ('queued', 'running')
           ORDER BY object, state DESC, job_id) j ON j.object = l.oid
ORDER BY l.has_model DESC, name
"""
_BUCKETS = """
SELECT column_name::text, token, rows FROM sqldi.buckets
WHERE object = %s::oid AND version = %s AND low IS NOT NULL
ORDER BY column_name, bucket
"""


@dataclass(frozen=True)
class ObjectState:
    name: str
    kind: str
    # The planner's estimate.
    rows: int | None
    is_owner: bool
    has_model: bool
    # Of the deployed version.
    version: int | None
    trained_at: datetime | None
    # As in sqldi.objects.
    status: str | None
    problem: str | None
    remedy: str | None
    changed_share: float | None
    # A job that is queued or running.
    job_id: int | None
    job_state: str | None
    job_percent: float | None


def read_objects(
    connection: Connection, only: Relation | None, search: str = "", k: int = 1, offset: int = 0
) -> list[ObjectState]:
    """Those with a model come first."""
    params = {"oid": only and only.oid, "search": search, "k": k, "offset": offset}
    with connection.cursor(row_factory=class_row(ObjectState)) as cursor:
        return cursor.execute(_OBJECTS, params).fetchall()


def read_buckets(
    connection: Connection, relation: Relation, version: int
) -> list[tuple[str, str, int]]:
    return connection.execute(_BUCKETS, [relation.oid, version]).fetchall()
