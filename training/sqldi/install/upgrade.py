"""Bringing a database's sqldi and sqldi_perf, of either edition, to this program's release."""

from dataclasses import dataclass

from psycopg import sql

from sqldi.errors import InputError
from sqldi.install.installer import installation, require_extension_files, require_no_training
from sqldi.install.locks import lock_schemas
from sqldi.install.scripts import run_scripts
from sqldi.install.sources import releases
from sqldi.pg.session import (
    SCHEMA_VERSION,
    Connection,
    configure,
    fetch_row,
    installed_version,
    pgvector_has_moved,
    require_version,
)

DEFAULT_WAIT_SECONDS = 60

_STANDING = """
SELECT EXISTS (SELECT FROM pg_extension WHERE extname = nspname), pg_get_userbyid(proowner),
       pg_has_role(proowner, 'USAGE'), current_setting('is_superuser')::boolean
FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
WHERE nspname = %s AND proname = 'schema_version'
"""


@dataclass(frozen=True)
class Upgrade:
    """What became of the schema `name`, which is sqldi or sqldi_perf."""

    name: str
    old_release: str
    new_release: str
    changed: bool


def upgrade_database(dsn: str, wait_seconds: float = DEFAULT_WAIT_SECONDS) -> list[Upgrade]:
    """Upgrade whichever of the two the database has, in one transaction."""
    with installation(dsn) as connection:
        configure(connection, {"search_path": "pg_catalog, pg_temp"})
        versions = {
            schema: version
            for schema in ("sqldi", "sqldi_perf")
            if (version := installed_version(connection, schema)) is not None
        }
        due = [schema for schema in versions if _is_due(connection, schema, versions[schema])]
        if due:
            _upgrade(connection, {schema: versions[schema] for schema in due}, wait_seconds)
        if "sqldi" in versions:
            # Also when nothing was due, because a restored dump can hold vector tables of 0.1.0.
            connection.execute("SELECT sqldi._mend_parts()")
    return [
        Upgrade(schema, releases()[version - 1], releases()[-1], changed=schema in due)
        for schema, version in versions.items()
    ]


def _is_due(connection: Connection, schema: str, version: int) -> bool:
    if version < SCHEMA_VERSION:
        return True
    require_version(schema, version)
    return schema == "sqldi" and pgvector_has_moved(connection)


def _upgrade(connection: Connection, versions: dict[str, int], wait_seconds: float) -> None:
    extensions = [schema for schema in versions if _check_standing(connection, schema)]
    lock_schemas(connection, list(versions), wait_seconds)
    if "sqldi" in versions:
        # The older program would go on to store its model in the newer catalog.
        require_no_training(connection)
    for schema, version in versions.items():
        if schema in extensions:
            connection.execute(sql.SQL("ALTER EXTENSION {} UPDATE").format(sql.Identifier(schema)))
        else:
            run_scripts(connection, schema, version)


def _check_standing(connection: Connection, schema: str) -> bool:
    """Raise unless this role can upgrade the schema here. Tell whether it is an extension's."""
    is_extension, owner, is_owner, is_superuser = fetch_row(connection, _STANDING, [schema])
    if is_extension:
        require_extension_files(connection, schema)
        if not is_superuser:
            raise InputError(
                f"Upgrading the extension {schema} takes a superuser.", "Connect as one."
            )
    elif not is_owner:
        raise InputError(f'{schema} belongs to the role "{owner}".', "Connect as that role.")
    return bool(is_extension)
