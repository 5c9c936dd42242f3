"""Databases that 0.1.0 has filled, and what they answer."""

from sqldi.pg.session import has_native_functions
from support.answers import scores_of
from support.editions import connect
from support.first_release import run_old_python
from support.models import ORDERS, column_of

# Every kind of column: key, categorical, numeric and text.
_TRAIN = """
import sys
import psycopg
from sqldi.engines.run import refresh, train
from sqldi.options import TrainOptions
dsn, versions = sys.argv[1], int(sys.argv[2])
kinds = {
    "key": "id",
    "categorical": ("vendor", "broker", "kind", "code"),
    "numeric": ("amount",),
    "text": ("note",),
}
for version in range(1, versions + 1):
    if version == 3:
        with psycopg.connect(dsn) as db:
            db.execute("UPDATE orders SET kind = 'fuel' WHERE vendor = 'v12'")
        refresh(dsn, "orders")
    else:
        train(dsn, "orders", TrainOptions(epochs=0, dimensions=8 + version, threads=1, **kinds))
"""
_NOTES = "UPDATE orders SET note = concat_ws(' ', kind, 'from', vendor, 'through', broker)"
_TEXT_SCORE = "SELECT sqldi.similarity('orders', 'note', 'fuel from v1', 'food from v12')"
_NATIVE_TEXT_SCORES = "SELECT ai_similarity(note, 'fuel from v1') FROM orders ORDER BY id LIMIT 3"

_STORED_COLUMNS = """
SELECT attrelid::regclass::text, string_agg(quote_ident(attname), ', ')
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE attnum > 0 AND NOT attisdropped AND relkind = 'r'
  AND (relnamespace::regnamespace::text IN ('sqldi', 'sqldi_models')
       OR c.oid::regclass::text ~ '^sqldi_perf._(history_|overrides)')
  -- A restore computes these anew, from OIDs.
  AND attgenerated = ''
GROUP BY attrelid
"""


def train_with_old_release(dsn, versions=1):
    """Create `orders`. Its third version is a refresh of the second."""
    with connect(dsn) as db:
        db.execute(f"{ORDERS}; {_NOTES}")
    run_old_python(_TRAIN, dsn, versions)


def all_scores(db):
    queries = [_TEXT_SCORE, _NATIVE_TEXT_SCORES] if has_native_functions(db) else [_TEXT_SCORE]
    of_text = [column_of(db, query) for query in queries]
    assert all(None not in scores for scores in of_text)
    return [*scores_of(db), *of_text]


def stored_columns(db):
    """Each table that holds users' data, with the columns that it has now."""
    return dict(db.execute(_STORED_COLUMNS).fetchall())


def stored_rows(db, columns):
    return {
        table: column_of(db, f"SELECT t::text FROM (SELECT {names} FROM {table}) t ORDER BY 1")
        for table, names in columns.items()
    }
