"""From a file to a new model version, whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from psycopg import DataError, IntegrityError, errors, sql

from sqldi.errors import InputError
from sqldi.model.kinds import KINDS
from sqldi.options import TrainOptions
from sqldi.pg.reading import lock_for_writing
from sqldi.pg.relation import Relation, SourceColumn, describe_columns
from sqldi.pg.session import Connection, as_json, fetch_row, second_connection
from sqldi.store.catalog import StagedModel, exclusive_training, staged_model
from sqldi.store.model_file import ModelFile, damaged, open_model_file
from sqldi.store.parts import known_parts
from sqldi.store.versions import deploy_version

_MODEL_FIELDS = {
    "token_version": int,
    "dimensions": int,
    "source_rows": int,
    "options": dict,
    "trained_at": str,
    "learned_at": str,
    "columns": list,
}
_ROW_FIELDS = ("row_constant", "row_centroid")
_PART_FIELDS = {"name": str, "type": str}
_COLUMN_FIELDS = _PART_FIELDS | {"id": int, "kind": str}

# The type to store, if the file's could have become the present one without loss.
_LOSSLESS_TYPE = """
SELECT sqldi._reading_type(%(kind)s, trained, %(present)s::oid)::oid
FROM coalesce(CASE WHEN %(is_enum)s THEN 'pg_catalog.anyenum'::regtype::oid END, (
    SELECT oid FROM pg_type WHERE typname = %(type)s
    ORDER BY typnamespace <> 'pg_catalog'::regnamespace LIMIT 1)) AS trained
WHERE sqldi._is_lossless(%(kind)s, trained, %(present)s::oid)
"""

_TYPE = """
SELECT oid FROM pg_type WHERE typname = %s AND typtype = 'b'
ORDER BY typnamespace <> 'pg_catalog'::regnamespace LIMIT 1
"""
_SCHEMA = """
SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = %s::oid
"""
_RELATED = """
SELECT related, sqldi._related_ids(%(oid)s::oid, related)
FROM sqldi._describe_related(%(oid)s::oid, %(related)s) AS related
"""

_IS_CONSISTENT = sql.SQL("""
SELECT bool_and(coalesce(
    c.tokens = coalesce(stored.total, 0) AND c.tokens = coalesce(stored.different, 0)
    AND coalesce(cardinality(centroid), %(dimensions)s) = %(dimensions)s
    AND coalesce(cardinality(row_centroid), %(dimensions)s) = %(dimensions)s
    AND coalesce(cardinality(cuts), 0) = greatest(buckets - 1, 0)
    AND buckets = ALL (ARRAY[coalesce(cardinality(bucket_lows), 0),
                             coalesce(cardinality(bucket_highs), 0),
                             coalesce(cardinality(bucket_rows), 0)]), false))
FROM (SELECT *, coalesce(cardinality(bucket_tokens), 0) AS buckets
      FROM sqldi._owned_columns JOIN sqldi._owned_models USING (object, model_id)
      WHERE model_id = %(id)s) AS c
FULL JOIN (SELECT column_id, count(*) AS total, count(DISTINCT token) AS different
           FROM {} GROUP BY column_id) AS stored USING (column_id)
""")


def import_model(
    connection: Connection, relation: Relation, path: Path, *, deploy: bool = True
) -> int:
    """Store the file as the relation's next version, and return its number."""
    with open_model_file(path) as file:
        options = _checked_options(file)
        _require_known_contents(connection, file)
        with (
            second_connection(connection) as holder,
            exclusive_training(connection, holder, relation),
        ):
            columns = _matched_columns(connection, relation, file)
            fields = {name: file.manifest.get(name) for name in _ROW_FIELDS}
            fields |= _matched_related(connection, relation, file)
            with (
                staged_model(
                    connection,
                    relation,
                    options,
                    file.parts,
                    token_version=file.manifest["token_version"],
                ) as model,
                _bad_data_reported(file),
            ):
                model.describe(fields, columns)
                _copy_parts(model, file)
                version = _seal(model, file.manifest)
                if deploy:
                    deploy_version(connection, relation, version)
    return version


def _has_fields(value: object, fields: dict[str, Any]) -> bool:
    return isinstance(value, dict) and all(type(value.get(f)) is t for f, t in fields.items())


def _is_column(value: Any) -> bool:
    if not _has_fields(value, _COLUMN_FIELDS):
        return False
    parts = value.get("key_parts") or []
    return isinstance(parts, list) and all(_has_fields(part, _PART_FIELDS) for part in parts)


def _checked_options(file: ModelFile) -> TrainOptions:
    manifest = file.manifest
    if not (
        _has_fields(manifest, _MODEL_FIELDS)
        and manifest["columns"]
        and all(_is_column(column) for column in manifest["columns"])
    ):
        raise damaged(file.path, "its manifest is incomplete")
    try:
        for moment in ("trained_at", "learned_at"):
            datetime.fromisoformat(manifest[moment])
        return TrainOptions.from_mapping(
            manifest["options"] | {"dimensions": manifest["dimensions"]}
        )
    except InputError as error:
        raise damaged(file.path, error.message) from error
    except ValueError as error:
        raise damaged(file.path, error) from error


def _require_known_contents(connection: Connection, file: ModelFile) -> None:
    (ours,) = fetch_row(connection, "SELECT sqldi._token_version()")
    if not 1 <= (theirs := file.manifest["token_version"]) <= ours:
        raise InputError(
            f"{file.path} has tokens of version {theirs}, and this database reads version {ours}.",
            "Upgrade sqldi in the database, or train there.",
        )
    kinds = {column["kind"] for column in file.manifest["columns"]}
    if unknown := (kinds - set(KINDS)) | (set(file.parts) - known_parts(connection)):
        raise InputError(
            f"{file.path} is damaged, or comes from a later release: it has a kind of column or a "
            f"part that this one does not know, {min(unknown)!r}.",
            "Nothing was imported. Upgrade sqldi here and in the database, or train there.",
        )


def _matched_columns(
    connection: Connection, relation: Relation, file: ModelFile
) -> list[dict[str, Any]]:
    """Return the file's columns, with this database's OID in place of each type's name."""
    present = describe_columns(connection, relation)
    faults = []

    def matched(column: dict[str, Any]) -> dict[str, Any]:
        """Return the fields that this table decides."""
        if parts := column.get("key_parts"):
            return {"key_parts": [matched(part | {"kind": column["kind"]}) for part in parts]}
        name, wanted = column["name"], column["type"]
        if column.get("path") is not None:
            if found := connection.execute(_TYPE, [wanted]).fetchone():
                return {"type": found[0]}
            faults.append(f"this database has no type {wanted}")
        elif name not in present:
            faults.append(f'it has no column "{name}"')
        elif type_oid := _stored_type(connection, column, present[name]):
            return {"name": name, "type": type_oid, "labels": present[name].labels}
        else:
            faults.append(f'"{name}" is of type {present[name].base_type}, not {wanted}')
        return {}

    columns = [column | matched(column) for column in file.manifest["columns"]]
    if faults:
        raise InputError(
            f"{relation.name} does not match the model in {file.path}: "
            f"{'; '.join(dict.fromkeys(faults))}.",
            "Import into a table or a view that has the trained columns, by name and type.",
        )
    return columns


def _matched_related(connection: Connection, relation: Relation, file: ModelFile) -> dict[str, Any]:
    """Find the related tables, whose rights guard the model. They may have moved with its table."""
    related = file.manifest.get("related")
    if related is None:
        if any(column.get("path") is not None for column in file.manifest["columns"]):
            raise damaged(file.path, "its manifest is incomplete")
        return {}
    if not (
        _has_fields(related, {"tables": list})
        and related["tables"]
        and all(_has_fields(table, {"columns": list}) for table in related["tables"])
    ):
        raise damaged(file.path, "its manifest is incomplete")
    (ours,) = fetch_row(connection, _SCHEMA, [relation.oid])
    theirs = related["tables"][0].get("schema")
    tables = [t | {"schema": ours} if t.get("schema") == theirs else t for t in related["tables"]]
    given = {"oid": relation.oid, "related": as_json(related | {"tables": tables})}
    described, ids = fetch_row(connection, _RELATED, given)
    return {"related": described, "related_ids": ids}


def _stored_type(
    connection: Connection, column: dict[str, Any], present: SourceColumn
) -> int | None:
    if present.base_type == column["type"]:
        return present.type_oid
    asked = column | {"present": present.type_oid, "is_enum": column.get("is_enum") is True}
    found = connection.execute(_LOSSLESS_TYPE, asked).fetchone()
    return int(found[0]) if found else None


def _copy_parts(model: StagedModel, file: ModelFile) -> None:
    connection = model.connection
    for part, table in model.parts.items():
        for chunk in file.chunks(part):
            table.copy_in(connection, chunk)
    lock_for_writing(connection, model.vectors.name)
    expected = {"id": model.model_id, "dimensions": file.manifest["dimensions"]}
    if not fetch_row(connection, _IS_CONSISTENT.format(model.vectors.name), expected)[0]:
        raise damaged(file.path, "its vectors and its manifest disagree")


def _seal(model: StagedModel, manifest: dict[str, Any]) -> int:
    # No activity: how this table differs from the rows that were trained on is unknown.
    (version,) = fetch_row(
        model.connection,
        """SELECT sqldi._seal_model(
               %s, %s::bigint, NULL, sqldi._describe_sources(%s::oid), learned_at => %s)""",
        [model.model_id, manifest["source_rows"], model.relation.oid, manifest["learned_at"]],
    )
    model.connection.execute(
        "UPDATE sqldi._owned_models SET trained_at = %s WHERE model_id = %s",
        [manifest["trained_at"], model.model_id],
    )
    return int(version)


@contextmanager
def _bad_data_reported(file: ModelFile) -> Iterator[None]:
    try:
        yield
    except errors.UntranslatableCharacter as error:
        raise InputError(
            f"{file.path} holds a value that this database's encoding lacks.",
            "Import into a database whose encoding is UTF8.",
        ) from error
    except (DataError, IntegrityError, errors.ProtocolViolation) as error:
        raise damaged(file.path, error.diag.message_primary or error) from error
