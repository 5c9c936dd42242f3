"""The stored vectors of many keys or labels at once, where the caller may use a model."""

from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from psycopg import sql

from sqldi.model.arrays import Tokens
from sqldi.pg.relation import Relation, SourceColumn
from sqldi.pg.session import Connection
from sqldi.query.deployed import Deployed, find_deployed
from sqldi.source.copy_out import stream_columns

_USABLE = "SELECT FROM sqldi._readable_columns WHERE object = %s::oid AND is_deployed"
_DIMENSIONS = "SELECT dimensions FROM sqldi.models WHERE object = $1::oid AND deployed"
_VECTORS = sql.SQL("SELECT value, btrim(embedding::text, '[]') FROM sqldi.embeddings({}::oid, {})")


def usable_model(connection: Connection, relation: Relation) -> Deployed | None:
    if not connection.execute(_USABLE, [relation.oid]).rowcount:
        return None
    return find_deployed(connection, relation.identifier.as_string())


def token_sql(model: Deployed | None, column: SourceColumn) -> sql.SQL | None:
    """Write the column's token in the row called `source`, if it has one vector for each value."""
    trained = model.columns.get(column.facts.name) if model else None
    if model is None or trained is None or trained.is_lost or not trained.kind.has_labels:
        return None
    has_junior_type = any(each.has_junior_type for each in column.parts or [column])
    return None if has_junior_type else model.reading_sql(trained)


def unit_vectors(
    model: Deployed, column: str, tokens: Tokens, most_bytes: int
) -> NDArray[np.float16] | None:
    """Return a vector for each token, zeros for an unknown one, or None if they would not fit."""
    ((dimensions,),) = model.query(_DIMENSIONS, model.relation.oid)
    if 2 * dimensions * len(tokens) > most_bytes:
        return None
    names, pieces = [], []
    query = _VECTORS.format(model.relation.oid, column)
    with closing(stream_columns(model.connection, query, [pa.large_string()] * 2)) as batches:
        for values, texts in batches:
            numbers = pc.list_flatten(pc.split_pattern(texts, ",")).cast(pa.float32())
            vectors = numbers.to_numpy().reshape(len(values), -1)
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            pieces.append((vectors / np.maximum(lengths, 1e-30)).astype(np.float16))
            names.append(values)
    if not pieces:
        return None
    places = pc.index_in(tokens, pa.concat_arrays(names)).fill_null(-1).to_numpy()
    pieces = [np.concatenate([*pieces, np.zeros_like(pieces[0][:1])])]
    found: NDArray[np.float16] = pieces[0][places]
    return found
