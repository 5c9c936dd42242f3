"""Installing sqldi's SQL where no extension of ours can be installed."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import errors

from sqldi.errors import InputError
from sqldi.pg.session import (
    Connection,
    catalog_version,
    configure,
    fetch_row,
    has_native_functions,
    require_catalog,
    session,
)
from sqldi.server.sources import source_root

_PORTABLE_MANIFEST = "sql/portable.manifest"
_PERF_MANIFEST = "sql/perf.manifest"
_PERF_VERSION = 2
_INSTALLATION_LOCK = 0x7371_6469_696E_7374  # "sqdiinst" in ASCII

# As under CREATE EXTENSION, no name in a script may resolve to something of the user's.
_SCRIPT_SETTINGS = {
    "search_path": "pg_catalog, pg_temp",
    "check_function_bodies": "off",
    "standard_conforming_strings": "on",
}

_HINTS: dict[type[psycopg.Error], str] = {
    errors.InsufficientPrivilege: "Nothing was changed. Connect as the database's owner.",
    errors.ReadOnlySqlTransaction: "Connect to a writable primary.",
}


def install_portable(dsn: str) -> bool:
    """Install the portable edition. Return False if the database has it already."""
    with installation(dsn) as connection:
        if has_native_functions(connection):
            raise InputError(
                f'The database "{connection.info.dbname}" has the native edition of sqldi.',
                "That includes all of the portable one, so there is nothing to install. "
                "For the performance views, run as a superuser: CREATE EXTENSION sqldi_perf;",
            )
        if catalog_version(connection) is not None:
            require_catalog(connection)
            return False
        _require_free_schemas(connection)
        _require_pgvector(connection)
        run_manifest(connection, _PORTABLE_MANIFEST)
        return True


def install_perf(dsn: str) -> bool:
    """Install the performance views as plain SQL. Return False if the database has them already."""
    with installation(dsn) as connection:
        configure(connection, _SCRIPT_SETTINGS)
        query = """SELECT bool_or(proname = 'schema_version' AND proowner = nspowner) IS TRUE
                   FROM pg_namespace n LEFT JOIN pg_proc ON pronamespace = n.oid
                   WHERE nspname = 'sqldi_perf' GROUP BY n.oid"""
        found = connection.execute(query).fetchone()
        if found is None:
            run_manifest(connection, _PERF_MANIFEST)
            return True
        if not found[0]:
            raise InputError(
                'The database has a schema "sqldi_perf", but no performance views.',
                "Rename or drop that schema.",
            )
        (version,) = fetch_row(connection, "SELECT sqldi_perf.schema_version()")
        if version != _PERF_VERSION:
            raise InputError(
                f"The database has version {version} of sqldi_perf, "
                f"and this program installs version {_PERF_VERSION}.",
                "Use the release that installed it, or drop the schema, and its history with it.",
            )
        return False


@contextmanager
def installation(dsn: str) -> Iterator[Connection]:
    """Yield a connection inside one transaction, during which other installations wait."""
    with session(dsn, {"default_transaction_isolation": "read committed"}, _HINTS) as connection:
        connection.execute("SELECT pg_advisory_lock(%s)", [_INSTALLATION_LOCK])
        with connection.transaction():
            yield connection


def run_manifest(connection: Connection, manifest: str) -> None:
    """Run the SQL files that a manifest lists. Paths are relative to the sources' root."""
    root = source_root()
    configure(connection, _SCRIPT_SETTINGS)
    vector_schema = _pgvector_schema(connection)
    listed = (root / manifest).read_text("utf-8").splitlines()
    for line in ["sql/setup/begin.sql", *listed, "sql/setup/finish.sql"]:
        if name := line.partition("#")[0].strip():
            script = (root / name).read_text("utf-8")
            if vector_schema:
                script = script.replace("@extschema:vector@", vector_schema)
            connection.execute(script.encode())


def _require_free_schemas(connection: Connection) -> None:
    query = "SELECT min(nspname::text) FROM pg_namespace WHERE nspname IN ('sqldi', 'sqldi_models')"
    if taken := fetch_row(connection, query)[0]:
        raise InputError(
            f'The database has a schema "{taken}", but no catalog of sqldi.',
            "Rename or drop that schema.",
        )


def _require_pgvector(connection: Connection) -> None:
    query = "SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector')"
    if not fetch_row(connection, query)[0]:
        raise InputError("This server does not offer pgvector.", "Install or enable it first.")
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except errors.InsufficientPrivilege:
        raise InputError(
            f'The database lacks pgvector, and the role "{connection.info.user}" may not add it.',
            "Have an administrator run there: CREATE EXTENSION vector;",
        ) from None
    query = "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
    (version,) = fetch_row(connection, query)
    if tuple(map(int, version.split(".")[:2])) < (0, 7):
        raise InputError(
            f"The database has pgvector {version}, and sqldi needs 0.7 or later.",
            "Have an administrator run there: ALTER EXTENSION vector UPDATE;",
        )


def _pgvector_schema(connection: Connection) -> str | None:
    """Return the quoted name of pgvector's schema."""
    query = (
        "SELECT min(extnamespace::regnamespace::text) FROM pg_extension WHERE extname = 'vector'"
    )
    schema: str | None = fetch_row(connection, query)[0]
    # The name lands inside string literals. CREATE EXTENSION refuses the same characters.
    if schema and set(schema.removeprefix('"').removesuffix('"')) & set("\"$'\\%"):
        raise InputError(
            f"pgvector is in the schema {schema}, whose name has one of \" $ ' \\ %.",
            "Move it: ALTER EXTENSION vector SET SCHEMA public;",
        )
    return schema
