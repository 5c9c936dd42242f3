"""Running sqldi's SQL files directly, as extension/build.mk joins them for the extensions."""

from sqldi.errors import InputError
from sqldi.install.sources import releases, source_root
from sqldi.pg.session import Connection, configure, fetch_row

_MANIFESTS = {"sqldi": "sql/portable.manifest", "sqldi_perf": "sql/perf.manifest"}

# As under CREATE EXTENSION, no name in a script may resolve to something of the user's.
_SETTINGS = {
    "search_path": "pg_catalog, pg_temp",
    "check_function_bodies": "off",
    "standard_conforming_strings": "on",
}


def run_scripts(connection: Connection, schema: str, installed_version: int = 0) -> None:
    """Create the schema, or bring it up to date from the version that it has."""
    configure(connection, _SETTINGS)
    vector_schema = _pgvector_schema(connection)
    files = _script_files(_MANIFESTS[schema], installed_version)
    script = "\n".join((source_root() / name).read_text("utf-8") for name in files)
    if vector_schema:
        script = script.replace("@extschema:vector@", vector_schema)
    connection.execute(script.encode())


def _script_files(manifest: str, installed_version: int) -> list[str]:
    lines = (source_root() / manifest).read_text("utf-8").splitlines()
    listed = [name for line in lines if (name := line.partition("#")[0].strip())]
    taken = tuple(f"sql/steps/{release}/" for release in releases()[:installed_version])
    remaining = [name for name in listed if not name.startswith(taken)]
    return ["sql/setup/begin.sql", *remaining, "sql/setup/finish.sql"]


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
