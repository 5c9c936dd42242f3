"""Parquet: one file, or a directory of them as Spark and its like write."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from sqldi.errors import InputError
from sqldi.ingest.source import InputTable
from sqldi.ingest.typed import read_arrow, step_for

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def parquet_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").exists() or any(path.glob("metadata/*.metadata.json")):
        raise InputError(
            f"{path} is a Delta or Iceberg table, whose files also hold deleted rows.",
            "Export its current rows as Parquet, or load them as a DataFrame.",
        )
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(map(_is_hidden, file.relative_to(path).parts))
    ]
    if not files:
        raise InputError(f"The directory {path} has no files.", "Check the path.")
    return files


def read_parquet(path: Path) -> InputTable:
    """In a directory, a folder such as year=2024 gives its rows a column, which is read as text."""
    files = {file: _folder_values(file.relative_to(path)) for file in parquet_files(path)}
    schemas, rows = [], 0
    for file in files:
        with _opened(file, is_part=file != path) as opened:
            schemas.append(opened.schema_arrow)
            rows += opened.metadata.num_rows
    schema = _unified(schemas)
    added = {name: None for found in files.values() for name in found if name not in schema.names}
    for name in added:
        schema = schema.append(pa.field(name, pa.string()))

    def pieces() -> Iterator[pa.RecordBatch]:
        for file, values in files.items():
            with _opened(file) as opened:
                first = next(opened.iter_batches(1, use_threads=False), None)
                for piece in opened.iter_batches(step_for(first), use_threads=False):
                    yield piece if file == path else _fitted(piece, schema, values)

    source = read_arrow(schema, pieces, rows)
    own_types = [
        None if h in added else t for h, t in zip(source.headers, source.own_types, strict=True)
    ]
    return replace(source, own_types=own_types)


@contextmanager
def _opened(path: Path, *, is_part: bool = False) -> Iterator[parquet.ParquetFile]:
    try:
        # In nanoseconds, the timestamps that Spark and Hive write wrap round before 1677.
        with parquet.ParquetFile(
            path, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as file:
            yield file
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        hint = "A directory may hold only Parquet files." if is_part else "Get the file again."
        raise InputError(f"The Parquet data in {path} cannot be read: {error}", hint) from None


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _folder_values(file: Path) -> dict[str, str | None]:
    """pyarrow's own reading would drop the zeros of zip=00412."""
    pairs = (folder.split("=", 1) for folder in file.parent.parts if "=" in folder)
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in pairs}


def _unified(schemas: list[pa.Schema]) -> pa.Schema:
    if len(schemas) == 1:
        return schemas[0]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"The files do not agree on their columns: {error}", "Load them one by one."
        ) from None


def _fitted(
    piece: pa.RecordBatch, schema: pa.Schema, values: dict[str, str | None]
) -> pa.RecordBatch:
    """A file may lack a column that others have."""
    stored = dict(zip(piece.schema.names, piece.columns, strict=True))
    columns = [
        stored[field.name]
        if field.name in stored
        else pa.repeat(pa.scalar(values.get(field.name), pa.string()), len(piece))
        if field.name in values
        else pa.nulls(len(piece), field.type)
        for field in schema
    ]
    return pa.record_batch(columns, names=schema.names).cast(
        pa.schema(field.with_nullable(True) for field in schema)
    )
