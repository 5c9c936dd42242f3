"""Text columns: their words, and the scores of phrases."""

import numpy as np
import psycopg
import pytest

from sqldi.engines.run import refresh
from support.databases import fresh_database
from support.models import column_of, plan_of, train_quickly, value_of

PRODUCTS = """
    SELECT setseed(0.5);
    CREATE TABLE products AS
    SELECT i AS id, aisle,
           words[1 + (random() * 3)::int] || ', ' || words[1 + (random() * 3)::int]
               || ' (model ' || i % 300 || ')' AS title
    FROM generate_series(1, 900) AS i, LATERAL (VALUES
        (0, 'computers', '{Wireless, MOUSE, keyboard, 键盘}'::text[]),
        (1, 'garden', '{spade, hose, shed, फावड़ा}'),
        (2, 'kitchen', '{pan, whisk, ladle, café}')) AS topic (number, aisle, words)
    WHERE number = i % 3;
    INSERT INTO products VALUES (901, 'garden', 'no hose'), (902, NULL, '?!'), (903, 'garden', NULL)
"""


@pytest.fixture(scope="module")
def products(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute(PRODUCTS)
        train_quickly(dsn, "products", text=["title"], null_values=["no hose"])
        yield db


@pytest.mark.parametrize(
    ("phrase", "words"),
    [
        ("Wireless mouse, 2.4GHz; mouse_pad", "wireless mouse 2 4ghz mouse pad"),
        ("a\tb\r\nc\\d[e]f`g^h", "a b c d e f g h"),
        ("a\tb\r\nc\\d[e]f`g^h é", "a b c d e f g h é"),
        ("", ""),
        (" — … € 🙂 ", ""),
        ("हिन्दी में किताबें।", "हिन्दी में किताबें"),
        ("Cafe\u0301 CAFÉ \ufb01n \uff21\uff22\uff11", "café café fin ab1"),
        ("ΟΔΟΣ οδος", "οδοσ οδοσ"),
        ("soft\u00adware zero\u200bwidth", "software zero width"),
        ("我爱北京。猫", "我爱 爱北 北京 猫"),
        ("iPhone15を買った", "iphone15 を買 買っ った"),
        ("ที่นี่ดี", "ที่นี่ นี่ดี"),
        ("무선 마우스를 USB로 맛", "무 무선 마 마우 우스 스를 usb 로 맛"),
        ("كِتَاب جديد", "كِتَاب جديد"),
    ],
)
def test_words(products, phrase, words):
    assert value_of(products, "SELECT sqldi.words(%s)", [phrase]) == words.split()


def test_a_korean_word_is_found_with_its_particles(db, dsn):
    db.execute("""
        CREATE TABLE reviews AS
        SELECT i % 2 AS dept, (ARRAY['배터리가 오래갑니다', '맛이 좋습니다', '배터리는 튼튼합니다',
                                     '맛도 괜찮습니다'])[i % 4 + 1] AS review
        FROM generate_series(1, 40) AS i""")
    train_quickly(dsn, "reviews", text=["review"])
    ways = ["ai_similarity(review, %s)", "sqldi.similarity('reviews', 'review', review, %s)"]
    for way in ways:
        by_dept = f"SELECT avg({way}) FROM reviews GROUP BY dept ORDER BY dept"
        for dept, noun in enumerate(["배터리", "맛"]):
            scores = [score for (score,) in db.execute(by_dept, [noun])]
            assert scores[dept] > scores[1 - dept] + 0.2

    # The first token definition has whole words, and a refresh keeps to that.
    db.execute("UPDATE sqldi._models SET token_version = 1")
    assert refresh(dsn, "reviews").tokens["review"] == 8
    for way in ways:
        scored = f"SELECT count({way}) FROM reviews"
        assert value_of(db, scored, ["배터리"]) == 0
        assert value_of(db, scored, ["배터리가"]) == 40


def test_a_word_counts_once_a_row(products):
    stored = products.execute("SELECT value, rows FROM sqldi.embeddings('products', 'title')")
    counted = products.execute("""
        SELECT word, count(DISTINCT id) FROM products, unnest(sqldi.words(title)) AS word
        WHERE title <> 'no hose' GROUP BY word""")
    assert dict(stored) == dict(counted)


@pytest.mark.parametrize(
    ("phrase", "aisle"),
    [("wireless mouse", "computers"), ("फावड़ा", "garden"), ("CAFÉ!", "kitchen")],
)
def test_a_phrase_finds_related_rows(products, phrase, aisle):
    nearest = """SELECT aisle FROM products
                 ORDER BY ai_similarity(id, using_model_column(%s, title)) DESC NULLS LAST
                 LIMIT 50"""
    assert set(column_of(products, nearest, [phrase])) == {aisle}


@pytest.mark.parametrize("cache_size", ["0", "1GB"])
def test_a_phrase_is_the_weighted_mean_of_its_known_words(products, cache_size):
    query = "SELECT value, rows, embedding::real[] FROM sqldi.embeddings('products', 'title')"
    weighted = {
        word: np.log1p(903 / rows) * np.array(vector) / np.linalg.norm(vector)
        for word, rows, vector in products.execute(query)
    }

    def unit(words):
        total = sum(weighted[word] for word in set(words))
        return total / np.linalg.norm(total)

    products.execute(f"SET sqldi.cache_size = '{cache_size}'")
    scored = products.execute("""
        SELECT sqldi.words(title), ai_similarity(title, 'Hose, hose and 17'),
               sqldi.similarity('products', 'title', title, 'Hose, hose and 17')
        FROM products WHERE id <= 900""")
    for words, *scores in scored:
        assert scores == pytest.approx([unit(words) @ unit(["hose", "17"])] * 2, abs=1e-5)


def test_the_editions_agree_on_every_function(products):
    pairs = products.execute("""
        SELECT ai_commonality(title), sqldi.commonality('products', 'title', title),
               ai_semantic_cluster(title, 'pan', 'shed hose'),
               sqldi.semantic_cluster('products', 'title', title, 'pan', 'shed hose'),
               ai_analogy('garden', 'spade', aisle, title),
               sqldi.analogy('products', 'aisle', 'title', 'garden', 'spade', aisle, title)
        FROM products WHERE id < 20""")
    for row in pairs:
        assert None not in row
        assert row[::2] == pytest.approx(row[1::2], abs=1e-5)


@pytest.mark.parametrize("phrase", ["never seen", "", "?!", "no hose", None])
def test_a_phrase_without_known_words_scores_null(products, phrase):
    query = """SELECT ai_similarity(title, %(p)s),
                      sqldi.similarity('products', 'title', title, %(p)s)
               FROM products WHERE id = 1"""
    assert products.execute(query, {"p": phrase}).fetchone() == (None, None)


@pytest.mark.parametrize("function", ["most_similar", "_portable_most_similar"])
def test_neighbors_leave_out_the_words_of_the_phrase(products, function):
    query = f"SELECT neighbor FROM sqldi.{function}('products', 'title', 'Wireless mouse', NULL)"
    neighbors = column_of(products, query)
    everything = column_of(products, "SELECT value FROM sqldi.embeddings('products', 'title')")
    assert set(everything) - set(neighbors) == {"wireless", "mouse"}
    assert neighbors.index("keyboard") < neighbors.index("pan")


def test_a_text_column_is_not_ranked_through_its_index(products):
    products.execute("CREATE INDEX ON products (title)")
    query = (
        "SELECT title FROM products ORDER BY ai_similarity(title, 'pan') DESC NULLS LAST LIMIT 1"
    )
    assert "Ranked Scan" not in plan_of(products, query)
