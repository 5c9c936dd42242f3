"""Purchases with a known structure, for the tests of recommendations."""

from support.models import train_quickly

# Customer c mostly buys the products whose number ends as theirs does, modulo 4, and the low ones
# more often. Colours are few, so no recommender is stored for them.
PURCHASES = """
SELECT setseed(0.5);
CREATE TABLE purchases AS
SELECT i AS id, customer_id, 'p' || product AS product,
       'colour ' || (product % 4 * 3 + product / 4 % 3) AS colour, (random() * 90)::real AS price,
       'some words about it, number ' || i % 7 AS note
FROM (SELECT i, i % 200 AS customer_id,
             floor(random() ^ 1.5 * 20)::int * 4 + (i + (random() < 0.02)::int) % 4 AS product
      FROM generate_series(1, 1600) AS i) AS drawn
"""
RECOMMEND = "SELECT * FROM sqldi.recommend('purchases', %s, %s, %s, %s)"
RECOMMEND_FOR = "SELECT * FROM sqldi.recommend_for('purchases', %s, %s, %s)"
POPULAR = "(popular)"


def train_purchases(dsn, **options):
    return train_quickly(dsn, "purchases", **{"text": ["note"], "dimensions": 9} | options)


def recommend(db, value, k=10, column="customer_id", among="product"):
    return db.execute(RECOMMEND, [column, value, among, k]).fetchall()


def recommend_for(db, items, k=10, among="product"):
    return db.execute(RECOMMEND_FOR, [among, items, k]).fetchall()


def part(db, name):
    query = """SELECT part_table::text FROM sqldi._listed_models, sqldi._part_tables(model_id)
               WHERE is_deployed AND part = %s"""
    found = db.execute(query, [name]).fetchone()
    return found and found[0]
