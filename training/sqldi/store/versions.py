"""Listing, deploying and dropping model versions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg.rows import class_row

from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection

_LIST = """
SELECT object::text AS table, version, deployed, trained_at, refreshed_from, source_rows,
       dimensions, tokens, size_bytes, options, model_id
FROM sqldi.models
WHERE coalesce(object = %s::oid, true)
ORDER BY 1, 2
"""

_REFUSE_IF_HIDDEN = "SELECT sqldi._refuse_access(%(oid)s::oid) WHERE sqldi._has_model(%(oid)s::oid)"


@dataclass(frozen=True)
class ModelVersion:
    table: str
    version: int
    deployed: bool
    trained_at: datetime
    refreshed_from: int | None
    source_rows: int
    dimensions: int
    # None if the caller owns the table, but forced row security keeps it from using the model.
    tokens: int | None
    # None if the vector table is gone.
    size_bytes: int | None
    options: dict[str, Any]
    model_id: UUID


def list_versions(connection: Connection, relation: Relation | None = None) -> list[ModelVersion]:
    """Return the relation's versions, or all that the caller may use, oldest first."""
    with connection.cursor(row_factory=class_row(ModelVersion)) as cursor:
        versions = cursor.execute(_LIST, [relation and relation.oid]).fetchall()
    if relation and not versions:
        connection.execute(_REFUSE_IF_HIDDEN, {"oid": relation.oid})
    return versions


def deploy_version(connection: Connection, relation: Relation, version: int) -> None:
    connection.execute("SELECT sqldi.deploy(%s::oid, %s::integer)", [relation.oid, version])


def drop_version(connection: Connection, relation: Relation, version: int) -> None:
    connection.execute("SELECT sqldi.drop_version(%s::oid, %s::integer)", [relation.oid, version])


def drop_all_versions(connection: Connection, relation: Relation) -> None:
    connection.execute("SELECT sqldi.disable_ai_query(%s::oid)", [relation.oid])
