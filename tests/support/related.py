"""A normalised shop, in which only a customer's orders tell what they like."""

from sqldi.engines.run import train
from sqldi.options import TrainOptions

# Customer c buys products of category c % 4, and those from 101 on have bought nothing.
SHOP = """
SELECT setseed(0.5);
CREATE TABLE category (category_id int PRIMARY KEY, name text);
CREATE TABLE product (product_id int PRIMARY KEY, category_id int REFERENCES category,
                      price numeric);
CREATE TABLE customer (customer_id int PRIMARY KEY, city text, age int);
CREATE TABLE orders (order_id int PRIMARY KEY, customer_id int REFERENCES customer);
CREATE TABLE line (order_id int REFERENCES orders, product_id int REFERENCES product,
                   quantity real);
INSERT INTO category VALUES (0, 'fresh fruit'), (1, 'tools'), (2, 'toys'), (3, 'books');
INSERT INTO product SELECT i, i % 4, 1 + random() * 50 FROM generate_series(0, 79) AS i;
INSERT INTO customer
SELECT i, 'city ' || (random() * 9)::int, 20 + random() * 50 FROM generate_series(1, 105) AS i;
INSERT INTO orders SELECT i, i % 100 + 1 FROM generate_series(1, 300) AS i;
INSERT INTO line
SELECT order_id, floor(random() * 20) * 4 + customer_id % 4, 1 + floor(random() * 3)
FROM orders, generate_series(1, 3);
ANALYZE category, product, customer, orders, line
"""
TABLES = "category, product, customer, orders, line"
CATEGORY = "orders.line.product.category.name"


def follow(dsn, table="customer", **options):
    chosen = {"follow": True, "epochs": 0, "dimensions": 17, "threads": 1} | options
    return train(dsn, table, TrainOptions(**chosen))


def neighbors(db, value, k=10, table="customer", key="customer_id"):
    query = "SELECT neighbor FROM sqldi.most_similar(%s, %s, %s, %s)"
    return [neighbor for (neighbor,) in db.execute(query, [table, key, str(value), k])]


def assert_tastes_found(db, table="customer", key="customer_id"):
    for customer in (1, 2, 3, 4):
        assert {int(n) % 4 for n in neighbors(db, customer, 10, table, key)} == {customer % 4}


def explained(db, a=1, b=5, table="customer", key="customer_id"):
    """Return {column: (contribution, a's values, b's values)}."""
    query = "SELECT * FROM sqldi.explain_similarity(%s, %s, %s, %s)"
    return {name: rest for name, *rest in db.execute(query, [table, key, str(a), str(b)])}


def trained_columns(db, table="customer"):
    query = "SELECT column_name FROM sqldi.columns WHERE object = %s::regclass AND deployed"
    return {name for (name,) in db.execute(query, [table])}


def health(db):
    query = "SELECT status, problem FROM sqldi.objects WHERE object = 'customer'::regclass"
    return db.execute(query).fetchone()
