"""Training, the SQL functions and the library make the same tokens of every cell."""

from contextlib import closing

import numpy as np
import pytest

from sqldi.engines.plan import make_plan
from sqldi.model.kinds import KINDS
from sqldi.model.vocabulary import TableCounts, Vocabulary
from sqldi.options import TrainOptions
from sqldi.pg.relation import find_relation
from sqldi.source.snapshot import open_source
from support.collations import create_loose_collation
from support.databases import fresh_database
from support.editions import connect
from support.models import column_of, refusal_of, train_quickly

ROWS = 60
LOOSE = "(ARRAY['a', 'A', 'n/a', 'N/A', 'é', 'E'])"
TAGS = r"""(ARRAY['a b', 'a,b', '"a"', '', NULL, 'NULL', '~b', '{a}', 'a\b', 'n/a', ' ', ' '])"""
# Column: its kind, its value in row i, and its null values. Every seventh row is NULL.
COLUMNS = {
    "code": ("key", "'k' || i % 40", ["k3"]),
    "label": ("categorical", "(ARRAY['a', 'A', '', 'é', 'n/a', 'it''s'])[i % 6 + 1]", ["n/a"]),
    "padded": ("categorical", "('p' || i % 4)::char(5)", ["p1"]),
    "scaled": ("categorical", "(i % 5 * 0.5)::numeric(4, 2)", ["1"]),
    "day": ("categorical", "DATE '2024-02-27' + i % 4", ["Feb 28 2024"]),
    "whole": ("numeric", "i * i - 100", ["-99", "0"]),
    "price": ("numeric", "(i * 1.37)::numeric(8, 2)", ["1.370"]),
    "ratio": ("numeric", "CASE i WHEN 5 THEN 'NaN' ELSE (i / 3.0)::float8 END", ["1"]),
    "serial": ("numeric", "4611686018427387904 + i", ["4611686018427387906"]),
    "moment": ("numeric", "TIMESTAMPTZ '2024-03-01 00:00Z' + i * INTERVAL '7.5 hours'", []),
    "clock": ("numeric", "TIME '21:00' + i * INTERVAL '7 minutes'", ["21:14"]),
    "zoned": ("numeric", "((i * 5 % 24) || ':10:00.1+' || i % 13)::timetz", []),
    "early": ("numeric", "TIMESTAMP '1969-12-01' + i * INTERVAL '17 hours'", []),
    "note": ("text", "(ARRAY['A b, a', 'Größe b', '…', 'none', '東京都 c'])[i % 5 + 1]", ["none"]),
    "digits": ("text", "(i % 9 * 1.25)::numeric(5, 3)", ["2.5"]),
    "korean": ("text", "(ARRAY['배터리가 좋다', '맛', '맛이 USB를'])[i % 3 + 1]", []),
    "loose": ("categorical", f"{LOOSE}[i % 6 + 1] COLLATE loose", ["N/a"]),
    "loose_note": ("text", f"{LOOSE}[i % 6 + 1] COLLATE loose", ["N/a"]),
    "loose_tags": ("set", f"{LOOSE}[i % 6 + 1:i % 6 + 2] COLLATE loose", ["N/a"]),
    "tags": ("set", f"{TAGS}[i % 11 + 1:i % 11 + i % 4]", ["n/a"]),
    "sizes": ("set", "ARRAY[[i % 3 * 0.5, 1], [1.00, 'NaN']]", ["0.50"]),
    "days": ("set", "ARRAY[DATE '2024-02-27' + i % 4]", ["Feb 28 2024"]),
    "codes": ("set", "ARRAY['p' || i % 4]::char(5)[]", ["p1"]),
}
OPTIONS = {
    "key": "code",
    **{
        kind: [name for name, (its_kind, *_) in COLUMNS.items() if its_kind == kind]
        for kind in set(KINDS) - {"key"}
    },
    "column_null_values": {name: nulls for name, (*_, nulls) in COLUMNS.items()},
}


@pytest.fixture(scope="module")
def cells_dsn(server):
    with fresh_database(server) as dsn, connect(dsn) as db:
        values = ", ".join(
            f"CASE WHEN i % 7 <> 0 THEN {value} END AS {name}"
            for name, (_, value, _) in COLUMNS.items()
        )
        create_loose_collation(db, "loose", or_strict=True)
        db.execute(f"CREATE TABLE t AS SELECT {values} FROM generate_series(1, {ROWS}) AS i")
        train_quickly(dsn, "t", **OPTIONS)
        yield dsn


@pytest.fixture(scope="module")
def trained_tokens(cells_dsn):
    """For each column, the set of tokens that training makes of each row."""
    options = TrainOptions(**OPTIONS)
    with connect(cells_dsn) as db, open_source(cells_dsn, find_relation(db, "t")) as source:
        columns = make_plan(source, options).columns
        with closing(source.read(columns, options.budget())) as batches:
            (batch,) = batches
    counts = TableCounts(columns)
    counts.add(batch)
    vocabulary = Vocabulary.of(counts)
    rows = vocabulary.encode(batch).tokens.toarray()
    return {"code": [{key} - {None} for key in batch.keys.tolist()]} | {
        entry.column.name: [
            set(entry.tokens.take(np.flatnonzero(row)).tolist()) for row in rows[:, entry.span]
        ]
        for entry in vocabulary.columns
    }


def test_every_kind_is_covered():
    assert {kind for kind, *_ in COLUMNS.values()} == set(KINDS)


@pytest.mark.parametrize("kind", KINDS.values())
def test_python_and_sql_describe_a_kind_alike(db, kind):
    traits = db.execute("SELECT is_key, has_labels FROM sqldi._kind(%s)", [kind.kind]).fetchone()
    assert traits == (kind.is_key, kind.has_labels)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_cell_has_the_same_tokens_everywhere(cells_dsn, trained_tokens, name):
    expected = trained_tokens[name]
    assert set() in expected
    assert len({frozenset(tokens) for tokens in expected}) > 2
    model = f"sqldi._resolve('t', '{name}')"
    with connect(cells_dsn) as db:
        (of_cell,) = column_of(db, f"SELECT sqldi._cell_tokens_sql({model}, '{name}')")
        ways = {
            "a cell in SQL": of_cell,
            "a value in SQL": f"sqldi._tokens_in({model}, {name}::text)",
            # most_similar lists every token but the value's own, and none for a value without any.
            "a value in C": f"""ARRAY(
                SELECT value FROM sqldi.embeddings('t', '{name}')
                WHERE ai_commonality({name}) IS NOT NULL
                EXCEPT
                SELECT neighbor FROM sqldi.most_similar('t', '{name}', {name}::text, NULL))""",
        }
        for way, tokens in ways.items():
            assert list(map(set, column_of(db, f"SELECT {tokens} FROM t"))) == expected, way

        # The library has shortcuts for typed cells, which only a score shows.
        native = column_of(db, f"SELECT ai_commonality({name}) FROM t")
        portable = column_of(db, f"SELECT sqldi.commonality('t', '{name}', {name}::text) FROM t")
        assert native == pytest.approx(portable, abs=1e-6)


def test_an_unknown_kind_is_an_error_in_both_editions(db, dsn):
    db.execute("CREATE TABLE t AS SELECT 'a' AS x")
    train_quickly(dsn, "t")
    db.execute("UPDATE sqldi._columns SET kind = 'odd'")
    for query in ("SELECT ai_commonality(x) FROM t", "SELECT sqldi.commonality('t', 'x', 'a')"):
        assert refusal_of(db, query).sqlstate == "XX001"
