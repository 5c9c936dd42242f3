"""sqldi as a contender: load the table, run the real command, read the stored vectors."""

import subprocess
import sys

import numpy as np
import pandas as pd
from psycopg import sql

from benchmarks.quality.source import KEY, Array, Model, Source
from benchmarks.server import Database
from sqldi.errors import SqldiError
from sqldi.pg.session import Connection

_VECTORS = "SELECT value, vector_send(embedding) FROM sqldi.embeddings(%s::regclass, %s)"
# pgvector sends the number of dimensions and two spare bytes, then big-endian floats.
_VECTOR_HEADER_BYTES = 4


def train(
    database: Database, source: Source, seed: int, *, epochs: int | None, master: str | None
) -> Model:
    keys = (KEY,) if source.has_key else ()
    kinds = {
        "--key": keys,
        "--categorical": source.categorical,
        "--numeric": source.numeric,
        "--text": source.text,
    }
    options = [f"{flag}={column}" for flag, columns in kinds.items() for column in columns]
    options.append(f"--seed={seed}")
    if epochs is not None:
        options.append(f"--epochs={epochs}")
    if master is not None:
        options += ["--engine=spark", f"--master={master}"]

    with database.connect() as connection:
        if connection.execute("SELECT to_regclass(%s)", [source.name]).fetchone() == (None,):
            frame = source.frame.reset_index(names=KEY) if source.has_key else source.frame
            create_table(connection, source.name, frame)
        run_training(database, source.name, *options)
        return Model({c: _stored(connection, source, c) for c in keys + source.categorical})


def run_training(database: Database, table: str, *options: str) -> None:
    command = [
        sys.executable,
        "-m",
        "sqldi",
        "train",
        table,
        f"--dsn={database.dsn}",
        "--threads=1",
    ]
    run = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
    if run.returncode:
        raise SqldiError(f"sqldi train {table} failed.", run.stderr)


def create_table(connection: Connection, name: str, frame: pd.DataFrame) -> None:
    types = dict.fromkeys(frame.select_dtypes("number"), "double precision") | {KEY: "integer"}
    columns = sql.SQL(", ").join(
        sql.SQL("{} {}").format(sql.Identifier(column), sql.SQL(types.get(column, "text")))
        for column in frame
    )
    connection.execute(sql.SQL("CREATE TABLE {} ({})").format(sql.Identifier(name), columns))
    copy_rows(connection, name, frame)


def copy_rows(connection: Connection, name: str, frame: pd.DataFrame) -> None:
    table = sql.Identifier(name)
    with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN (FORMAT csv)").format(table)) as copy:
        copy.write(frame.to_csv(header=False, index=False))
    connection.execute(sql.SQL("ANALYZE {}").format(table))


def _stored(connection: Connection, source: Source, column: str) -> Array:
    found = connection.execute(_VECTORS, [source.name, column], binary=True)
    sent: dict[str, bytes] = dict(found.fetchall())
    vectors = [
        np.frombuffer(sent[str(value)], ">f4", offset=_VECTOR_HEADER_BYTES)
        for value in source.values(column)
    ]
    return np.array(vectors, np.float32)
