"""Listing, deploying and dropping model versions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg.rows import class_row

from sqldi.errors import InputError
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection
from sqldi.store.stored_model import train_hint

_LIST = """
SELECT object::text AS table, version, deployed, trained_at, refreshed_from, source_rows,
       dimensions, tokens, size_bytes, options, model_id
FROM sqldi.models
WHERE coalesce(object = %s::oid, true)
ORDER BY 1, 2
"""

_REFUSE_IF_HIDDEN = "SELECT sqldi._refuse_access(%(oid)s::oid) WHERE sqldi._has_model(%(oid)s::oid)"

_REQUIRE_VECTORS = """
SELECT sqldi._refuse_vector_table(%(oid)s::oid, %(id)s) WHERE NOT sqldi._is_readable(%(id)s)
"""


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


def find_version(connection: Connection, relation: Relation, number: int | None) -> ModelVersion:
    """None means the deployed one, or else the latest."""
    versions = list_versions(connection, relation)
    if not versions:
        raise InputError(f"{relation.name} has no model.", train_hint(connection, relation))
    wanted = [found for found in versions if number in (None, found.version)]
    if not wanted:
        raise InputError(
            f"{relation.name} has no model version {number}.",
            f"Its versions are {', '.join(str(found.version) for found in versions)}.",
        )
    return max(wanted, key=lambda found: (found.deployed, found.version))


def require_readable(connection: Connection, relation: Relation, version: ModelVersion) -> None:
    """More roles may list a version than may read it."""
    if version.tokens is None:
        connection.execute("SELECT sqldi._refuse_access(%s::oid)", [relation.oid])
    connection.execute(_REQUIRE_VECTORS, {"id": version.model_id, "oid": relation.oid})


def deploy_version(connection: Connection, relation: Relation, version: int) -> None:
    connection.execute("SELECT sqldi.deploy(%s::oid, %s::integer)", [relation.oid, version])


def drop_version(connection: Connection, relation: Relation, version: int) -> None:
    connection.execute("SELECT sqldi.drop_version(%s::oid, %s::integer)", [relation.oid, version])


def drop_all_versions(connection: Connection, relation: Relation) -> None:
    connection.execute("SELECT sqldi.disable_ai_query(%s::oid)", [relation.oid])
