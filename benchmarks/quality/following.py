"""Finding Chinook's hidden genres among neighbours: --follow beside hand-written join views."""

import numpy as np
import pandas as pd
from psycopg import sql

from benchmarks.quality import product
from benchmarks.quality.neighbors import nearest
from benchmarks.quality.prediction import Bench
from benchmarks.report import Row, progress
from sqldi.pg.session import Connection

FOLLOWING_TASKS = {f"chinook_{table}s": table for table in ("track", "album", "artist")}

_NEIGHBORS = 10
# Parents come first. Each table's key is its name with _id, unless it has none but these.
_PARENTS = {
    "artist": [],
    "album": ["artist"],
    "media_type": [],
    "track": ["album", "media_type"],
    "playlist": [],
    "playlist_track": ["playlist", "track"],
    "customer": [],
    "invoice": ["customer"],
    "invoice_line": ["invoice", "track"],
}
_PLAYLISTS = "LEFT JOIN playlist_track USING (track_id)"
_PURCHASES = "LEFT JOIN invoice_line USING (track_id) LEFT JOIN invoice USING (invoice_id)"
# Each view's columns besides those that every view has, and its joins.
_VIEWS = {
    "albums": ("", ""),
    "playlists": (", playlist_id", _PLAYLISTS),
    "playlists and the track": (", playlist_id, composer, milliseconds, bytes", _PLAYLISTS),
    "playlists and purchases": (
        ", playlist_id, invoice_id, customer_id",
        f"{_PLAYLISTS} {_PURCHASES}",
    ),
}
_VIEW = """
CREATE VIEW joined AS SELECT track_id, album_id, artist_id, media_type_id {}
FROM track JOIN album USING (album_id) {}
"""


def run_following(bench: Bench, names: list[str]) -> list[Row]:
    with bench.database.connect() as connection:
        tracks = _load(connection, bench)
        return [_compared(connection, bench, tracks, FOLLOWING_TASKS[name]) for name in names]


def _load(connection: Connection, bench: Bench) -> pd.DataFrame:
    """Load the shop without its genres, and return each track's."""
    frames = {name: pd.read_csv(bench.data / "chinook" / f"{name}.csv.gz") for name in _PARENTS}
    for name, parents in _PARENTS.items():
        connection.execute(sql.SQL("DROP TABLE IF EXISTS {} CASCADE").format(sql.Identifier(name)))
        product.create_table(
            connection, name, frames[name].drop(columns="genre_id", errors="ignore")
        )
        keys = [name] if f"{name}_id" in frames[name] else parents
        changes = [f"ADD PRIMARY KEY ({', '.join(f'{key}_id' for key in keys)})"]
        changes += [f"ADD FOREIGN KEY ({parent}_id) REFERENCES {parent}" for parent in parents]
        connection.execute(sql.SQL(f"ALTER TABLE {name} {', '.join(changes)}"))
    connection.execute("ANALYZE")
    return frames["track"].merge(frames["album"], on="album_id")


def _compared(connection: Connection, bench: Bench, tracks: pd.DataFrame, table: str) -> Row:
    progress(f"Following the keys of {table}")
    key = f"{table}_id"
    genres = tracks.groupby(key)["genre_id"].agg(lambda each: each.mode()[0])

    def precision(trained: str, *options: str) -> float:
        product.run_training(bench.database, trained, *options)
        query = "SELECT value::integer, embedding::real[] FROM sqldi.embeddings(%s, %s)"
        found: dict[int, list[float]] = dict(connection.execute(query, [trained, key]).fetchall())
        vectors = np.array([found[each] for each in genres.index])
        neighbors = nearest(vectors, np.arange(len(genres)), _NEIGHBORS)
        return float(np.mean(genres.to_numpy()[neighbors] == genres.to_numpy()[:, None]))

    views = {}
    for name, parts in _VIEWS.items():
        connection.execute("DROP VIEW IF EXISTS joined")
        connection.execute(sql.SQL(_VIEW.format(*parts)))
        views[name] = precision("joined", "--key", key)
    best = max(views, key=views.__getitem__)
    return {
        "neighbours of": table,
        "--follow": precision(table, "--follow"),
        "best view": views[best],
        "which has": best,
    }
