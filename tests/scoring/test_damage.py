"""A model that its owner has damaged gives an error or its true answer, and never a crash."""

from contextlib import suppress

import psycopg
import pytest

from sqldi.pg.relation import find_relation
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from support.models import orders_database, plan_of, value_of

RANKED = "SELECT ai_similarity(id, 'c1') s FROM orders ORDER BY s DESC NULLS LAST LIMIT 3"
QUERIES = [
    RANKED,
    "SELECT score FROM sqldi.most_similar('orders', 'id', 'c1', 3)",
    "SELECT sum(ai_semantic_cluster(id, 'c1', 'c2')::numeric) FROM orders",
    "SELECT ai_commonality(id), ai_commonality(amount) FROM orders WHERE id = 'c1'",
]
LOOSEN = """ALTER TABLE {v} DROP working, ALTER token_hash DROP EXPRESSION,
            ALTER embedding TYPE vector, ALTER embedding DROP NOT NULL,
            ALTER rows DROP NOT NULL, ALTER token DROP NOT NULL;"""
DAMAGE = {
    "short vectors": LOOSEN + "UPDATE {v} SET embedding = '[1]'",
    "long vectors": LOOSEN + "UPDATE {v} SET embedding = array_fill(1, '{{9000}}')::vector",
    "zero vectors": "UPDATE {v} SET embedding = array_fill(0, '{{33}}')::vector",
    "null vectors": LOOSEN + "UPDATE {v} SET embedding = NULL",
    "null rows": LOOSEN + "UPDATE {v} SET rows = NULL",
    "null tokens": LOOSEN + "UPDATE {v} SET token = NULL",
    "not a number": """ALTER TABLE {v}
                       ALTER embedding TYPE bytea USING decode(repeat('ff', 136), 'hex')""",
    "vectors as text": "ALTER TABLE {v} ALTER embedding TYPE text",
    "vectors as numbers": "ALTER TABLE {v} ALTER embedding TYPE int USING 7",
    "narrow rows": "ALTER TABLE {v} ALTER rows TYPE int",
    "no tokens": "ALTER TABLE {v} DROP token CASCADE",
    "no column numbers": "ALTER TABLE {v} DROP column_id CASCADE",
    "a view": "DROP TABLE {v}; CREATE VIEW {v} AS SELECT 1",
    "no table": "DROP TABLE {v}",
    "truncated": "TRUNCATE {v}",
    "emptied": "DELETE FROM {v}",
    "short centroid": "UPDATE sqldi._columns SET centroid = '{{1}}'",
    "other width": "UPDATE sqldi._models SET dimensions = 2000",
    "negative count": "UPDATE sqldi._columns SET tokens = -1",
}
# A look-up of one value cannot notice these.
PARTIAL_DAMAGE = {
    "one token": "UPDATE {v} SET token = 'c1'",
    "more rows": """INSERT INTO {v} (rows, column_id, token, embedding)
                    SELECT rows, column_id, token || 'x', embedding FROM {v}""",
    "huge count": "UPDATE sqldi._columns SET tokens = 9223372036854775807",
    "no count": "UPDATE sqldi._columns SET tokens = 0",
}
# These may change scores unnoticed, or raise any error.
ODD_CONTENT = {
    "negative rows": "UPDATE {v} SET rows = -9223372036854775807",
    "huge values": "UPDATE {v} SET embedding = array_fill(3e38, '{{33}}')::vector",
    "tiny values": "UPDATE {v} SET embedding = array_fill(1e-44::real, '{{33}}')::vector",
    "other kind": "UPDATE sqldi._columns SET kind = 'numeric'",
    "words": "UPDATE sqldi._columns SET kind = 'text'",
    "other type": "UPDATE sqldi._columns SET column_type = 0",
    "odd cuts": """UPDATE sqldi._columns
                   SET cuts = '{{NaN}}', bucket_tokens = '{{a,b}}', origin = 'NaN' """,
}


@pytest.fixture(scope="module")
def restore(server, tmp_path_factory):
    """A function that gives `orders` a new, intact model, and returns the connection."""
    path = tmp_path_factory.mktemp("damage") / "model"
    with orders_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute("CREATE INDEX ON orders (id); SET enable_seqscan = off; SET enable_sort = off")
        assert "Ranked Scan" in plan_of(db, RANKED)
        orders = find_relation(db, "orders")
        export_model(db, orders, path)

        def restored():
            db.execute("""RESET sqldi.cache_size; DELETE FROM sqldi._models;
                          DELETE FROM sqldi._columns; DELETE FROM sqldi._objects""")
            import_model(db, orders, path)
            return db

        yield restored


def answer_of(db, query):
    """The rows, or None for an error that says to retrain."""
    try:
        return db.execute(query).fetchall()
    except psycopg.Error as error:
        hint, message = error.diag.message_hint, str(error)
    assert hint == "Run: sqldi train public.orders", message
    return None


@pytest.mark.parametrize("cache", ["off", "empty", "loaded"])
@pytest.mark.parametrize("damage", DAMAGE | PARTIAL_DAMAGE | ODD_CONTENT)
def test_damage(restore, damage, cache):
    db = restore()
    if cache != "loaded":
        db.execute("SET sqldi.cache_size = 0")
    intact = [answer_of(db, query) for query in QUERIES]
    assert value_of(db, "SELECT EXISTS (TABLE sqldi.cache)") is (cache == "loaded")
    if cache == "empty":
        db.execute("RESET sqldi.cache_size")
    vectors = value_of(db, "SELECT vector_table::text FROM sqldi.models")
    db.execute(f"DROP VIEW {vectors}_view")  # It would forbid some of the changes.
    db.execute((DAMAGE | PARTIAL_DAMAGE | ODD_CONTENT)[damage].format(v=vectors))

    if damage in ODD_CONTENT:
        for query in QUERIES:
            with suppress(psycopg.Error):
                assert "nan" not in str(db.execute(query).fetchall()).lower()
        assert not db.broken
        return
    answers = [answer_of(db, query) for query in QUERIES]
    if damage in PARTIAL_DAMAGE:
        assert cache == "loaded" or answers[1] is None
    else:
        for answer, true_answer in zip(answers, intact, strict=True):
            assert answer is None or (cache == "loaded" and answer == true_answer)
