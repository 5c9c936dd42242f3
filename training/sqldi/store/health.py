"""Which models need attention. sql/catalog/health.sql decides."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg.rows import class_row

from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection
from sqldi.store.versions import list_versions

# A table whose first training failed has a job, but no model.
_HEALTH = """
SELECT object::text AS table, status, problem, remedy, changed_share
FROM (SELECT unnest(%(oids)s::oid[])::regclass
      UNION SELECT object FROM sqldi._listed_models WHERE %(oids)s IS NULL
      UNION SELECT object FROM sqldi._last_jobs WHERE %(oids)s IS NULL AND state = 'failed'
      UNION SELECT heir FROM unnest(sqldi._waiting_heirs()) AS heir
            WHERE %(oids)s IS NULL AND sqldi._owns(heir)
     ) AS wanted (object), sqldi._health(object, %(max_changed)s)
ORDER BY 1
"""


@dataclass(frozen=True)
class Health:
    table: str
    # One of ok, stale, failed, broken and missing.
    status: str
    problem: str | None
    remedy: str | None
    # None if unknown.
    changed_share: float | None

    @property
    def is_ok(self) -> bool:
        return self.status == "ok"


def read_health(
    connection: Connection, relations: Sequence[Relation] = (), max_changed: float | None = None
) -> list[Health]:
    """Check these relations, or else all whose models the caller may use."""
    oids = [relation.oid for relation in relations] or None
    with connection.cursor(row_factory=class_row(Health)) as cursor:
        found = cursor.execute(_HEALTH, {"oids": oids, "max_changed": max_changed}).fetchall()
    if len(found) < len(set(oids or ())):
        for relation in relations:
            list_versions(connection, relation)  # This raises for a model that is not the caller's.
    return found
