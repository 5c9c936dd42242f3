"""sqldi as a contender: load the table, run the real command, read the stored vectors."""

import subprocess
import sys

import numpy as np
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
    options += [f"--dsn={database.dsn}", f"--seed={seed}", "--threads=1"]
    if epochs is not None:
        options.append(f"--epochs={epochs}")
    if master is not None:
        options += ["--engine=spark", f"--master={master}"]

    with database.connect() as connection:
        if connection.execute("SELECT to_regclass(%s)", [source.name]).fetchone() == (None,):
            _load(connection, source)
        command = [sys.executable, "-m", "sqldi", "train", source.name, *options]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode:
            raise SqldiError(f"sqldi train {source.name} failed.", run.stderr)
        return Model({c: _stored(connection, source, c) for c in keys + source.categorical})


def _load(connection: Connection, source: Source) -> None:
    frame = source.frame.reset_index(names=KEY) if source.has_key else source.frame
    types = {KEY: sql.SQL("integer")} | dict.fromkeys(source.numeric, sql.SQL("double precision"))
    columns = sql.SQL(", ").join(
        sql.SQL("{} {}").format(sql.Identifier(column), types.get(column, sql.SQL("text")))
        for column in frame
    )
    table = sql.Identifier(source.name)
    connection.execute(sql.SQL("CREATE TABLE {} ({})").format(table, columns))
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
