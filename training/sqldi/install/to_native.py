"""Replacing the portable edition by the extension, in one transaction.

The old schemas are set aside, their rows and vector tables go to the new ones, and they are dropped
only once nothing of the user's depends on them.
"""

from psycopg import errors, sql

from sqldi.errors import InputError
from sqldi.install.installer import installation, require_extension_files, require_no_training
from sqldi.pg.session import (
    Connection,
    configure,
    fetch_row,
    has_native_functions,
    require_catalog,
)

_OLD = "sqldi_replaced"
_OLD_MODELS = "sqldi_replaced_models"

_TABLES = """
SELECT c.relname, array_agg(a.attname::text ORDER BY a.attnum)
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relnamespace = %s::regnamespace AND c.relkind::text = ANY (%s)
  AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
GROUP BY c.relname ORDER BY c.relname
"""

# What lies outside a schema and depends on something in it. A rule, a policy or a default has no
# schema of its own, but its address starts with its table's.
_DEPENDENTS = """
SELECT DISTINCT d.classid, d.objid, d.objsubid FROM pg_depend d
WHERE d.deptype = 'n' AND d.refobjid IN (
        SELECT oid FROM pg_class WHERE relnamespace = %(schema)s::text::regnamespace
        UNION ALL SELECT oid FROM pg_proc WHERE pronamespace = %(schema)s::text::regnamespace
        UNION ALL SELECT oid FROM pg_type WHERE typnamespace = %(schema)s::text::regnamespace)
  AND coalesce((pg_identify_object(d.classid, d.objid, 0)).schema,
               (pg_identify_object_as_address(d.classid, d.objid, 0)).object_names[1], '')
      <> %(schema)s::text
"""

# Run again, these statements bind to the extension's objects, and keep owners and grants.
_REDEFINITIONS = f"""
WITH dependent AS ({_DEPENDENTS})
SELECT format('CREATE OR REPLACE VIEW %%s %%s AS %%s', v.oid::regclass,
              (SELECT 'WITH (' || string_agg(format('%%I = %%L', option_name, option_value), ', ')
                      || ')' FROM pg_options_to_table(v.reloptions)),
              pg_get_viewdef(v.oid))
FROM dependent JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND r.oid = objid
JOIN pg_class v ON v.oid = r.ev_class AND v.relkind = 'v' AND r.ev_type = '1'
UNION ALL
SELECT pg_get_functiondef(p.oid)
FROM dependent JOIN pg_proc p ON classid = 'pg_proc'::regclass AND p.oid = objid
WHERE p.prosqlbody IS NOT NULL
UNION ALL
SELECT format('ALTER POLICY %%I ON %%s', polname, polrelid::regclass)
       || coalesce(' USING (' || pg_get_expr(polqual, polrelid) || ')', '')
       || coalesce(' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')', '')
FROM dependent JOIN pg_policy p ON classid = 'pg_policy'::regclass AND p.oid = objid
"""

# All that dropping the old schemas would take with it, and that the extension does not replace.
_CASUALTIES = f"""
SELECT pg_describe_object(classid, objid, objsubid) FROM ({_DEPENDENTS}) AS dependent
UNION
SELECT pg_describe_object(classid, objid, 0)
FROM pg_depend, pg_identify_object(classid, objid, 0) AS old
WHERE refclassid = 'pg_namespace'::regclass AND deptype = 'n'
  AND refobjid IN (%(schema)s::text::regnamespace, %(models)s::text::regnamespace)
  AND replace(old.identity, %(schema)s::text || '.', 'sqldi.') NOT IN (
      SELECT (pg_identify_object(classid, objid, 0)).identity FROM pg_depend
      WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'sqldi'::regnamespace)
ORDER BY 1
"""


def switch_to_native(dsn: str) -> bool:
    """Keep every model, share and job. Return False if the database has the extension already."""
    with installation(dsn) as connection:
        require_catalog(connection)
        if has_native_functions(connection):
            return False
        (home,) = fetch_row(connection, "SELECT coalesce(current_schema(), 'public')")
        configure(connection, {"search_path": "pg_catalog, pg_temp", "lock_timeout": "10s"})
        _require_rights_and_files(connection)
        try:
            _freeze_catalog(connection)
            _drop_spares(connection)
            redefinitions = connection.execute(_REDEFINITIONS, {"schema": "sqldi"}).fetchall()
            _create_extension(connection, home)
            _move_contents(connection)
            for (statement,) in redefinitions:
                connection.execute(statement.encode())
            _drop_old_schemas(connection)
        except (errors.LockNotAvailable, errors.DeadlockDetected):
            raise InputError(
                "Another transaction is using sqldi. Nothing was changed.",
                "Try again when it has ended.",
            ) from None
        return True


def _require_rights_and_files(connection: Connection) -> None:
    require_extension_files(connection, "sqldi")
    if not fetch_row(connection, "SELECT current_setting('is_superuser')::boolean")[0]:
        raise InputError("Creating the extension takes a superuser.", "Connect as one.")


def _freeze_catalog(connection: Connection) -> None:
    tables = [
        sql.Identifier("sqldi", name) for name, _ in connection.execute(_TABLES, ["sqldi", ["r"]])
    ]
    connection.execute(sql.SQL("LOCK TABLE {}").format(sql.SQL(", ").join(tables)))
    require_no_training(connection)
    connection.execute("SELECT sqldi.follow_ddl()")


def _drop_spares(connection: Connection) -> None:
    """The extension's dumps need none."""
    connection.execute("DROP MATERIALIZED VIEW sqldi._end_of_restore")
    for (spare,) in connection.execute("SELECT sqldi._spares()::text").fetchall():
        connection.execute(f"DROP TABLE {spare}".encode())


def _create_extension(connection: Connection, home: str) -> None:
    statements = """ALTER SCHEMA sqldi RENAME TO {}; ALTER SCHEMA sqldi_models RENAME TO {};
                    CREATE EXTENSION sqldi SCHEMA {}"""
    connection.execute(sql.SQL(statements).format(*map(sql.Identifier, (_OLD, _OLD_MODELS, home))))


def _move_contents(connection: Connection) -> None:
    for table, _ in connection.execute(_TABLES, [_OLD_MODELS, ["r", "v"]]).fetchall():
        move = sql.SQL("ALTER TABLE {} SET SCHEMA sqldi_models")
        connection.execute(move.format(sql.Identifier(_OLD_MODELS, table)))
    for table, columns in connection.execute(_TABLES, ["sqldi", ["r"]]).fetchall():
        copy = sql.SQL("INSERT INTO {0} ({2}) OVERRIDING SYSTEM VALUE SELECT {2} FROM {1}")
        names = sql.SQL(", ").join(map(sql.Identifier, columns))
        connection.execute(
            copy.format(sql.Identifier("sqldi", table), sql.Identifier(_OLD, table), names)
        )
    numbering = sql.SQL("SELECT setval('sqldi._jobs_job_id_seq', last_value, is_called) FROM {}")
    connection.execute(numbering.format(sql.Identifier(_OLD, "_jobs_job_id_seq")))


def _drop_old_schemas(connection: Connection) -> None:
    found = connection.execute(_CASUALTIES, {"schema": _OLD, "models": _OLD_MODELS})
    if casualties := [description.replace(_OLD, "sqldi") for (description,) in found]:
        raise InputError(
            f"These depend on the portable edition and cannot be moved: {'; '.join(casualties)}.",
            "Nothing was changed. Drop them, run this again, and create them anew.",
        )
    drop = sql.SQL("DROP SCHEMA {}, {} CASCADE")
    connection.execute(drop.format(sql.Identifier(_OLD), sql.Identifier(_OLD_MODELS)))
