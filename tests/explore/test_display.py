"""Plots and HTML, on names and values that look like markup."""

import sys
from io import BytesIO

import pytest
from matplotlib.text import Text

import sqldi
from support.databases import fresh_database

# Drawing this as mathtext raises.
MARKUP = r"_<b>$\nope{$"
TABLE = f'"{MARKUP}"'
DAY = f"day {MARKUP}"


@pytest.fixture(scope="module")
def database(server):
    with fresh_database(server) as dsn, sqldi.connect(dsn, quiet=True) as opened:
        opened.sql(f"""
            CREATE TABLE {TABLE} AS
            SELECT '{MARKUP}' || i AS id, '{MARKUP}' || i % 3 AS "{MARKUP}", i % 4 AS few,
                   nullif(i * i, 4) AS amount, date '2020-01-01' + i AS "{DAY}"
            FROM generate_series(1, 40) i""")
        yield opened


@pytest.fixture(scope="module")
def model(database):
    return database.train(TABLE, dimensions=8, epochs=0, threads=1)


def texts_of(figure):
    figure.savefig(BytesIO(), format="png", dpi=30)
    return [text.get_text().replace(r"\$", "$") for text in figure.findobj(Text)]


def test_a_map_by_label_has_a_legend(model):
    legend = model.plot_map(MARKUP).axes[0].get_legend()
    assert f"{MARKUP}1" in texts_of(legend.figure)
    assert len(legend.get_texts()) == 3


@pytest.mark.parametrize("color", ["amount", DAY])
def test_a_map_by_quantity_has_a_scale(model, color):
    figure = model.plot_map(color, max_points=20)
    assert color in texts_of(figure)
    assert len(figure.axes) == 2
    assert sum(len(dots.get_offsets()) for dots in figure.axes[0].collections) == 20


def test_a_map_by_a_series_and_of_two_values(model):
    segments = model.segments(2).set_index("id")["segment"]
    legend = model.plot_map(segments, where="few < 2").axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["1", "2"]
    assert f"{MARKUP}4" in texts_of(model.plot_map(where="amount IN (1, 16)"))


def test_bars_are_the_explanation(model):
    a, b = f"{MARKUP}1", f"{MARKUP}2"
    for values, field in (((a, b), "contribution"), ((a,), "share")):
        figure = model.plot_explanation(*values)
        assert MARKUP in texts_of(figure)
        widths = [bar.get_width() for bar in figure.axes[0].patches]
        parts = model.explain(*values).query("source_column != '(constant)'")
        assert widths == pytest.approx(list(parts[field]))
        assert f"{MARKUP}1" in " ".join(parts["fact"])
        assert set(parts["fact"]) <= set(texts_of(figure))


def test_the_histogram_holds_every_row_in_its_bucket(database, model):
    for column in ("amount", DAY, "few"):
        figure = model.plot_buckets(column)
        query = "SELECT token, rows, low = high AS single FROM sqldi.buckets WHERE column_name = %s"
        buckets = database.sql(f"{query} ORDER BY bucket", [column])
        assert set(buckets["token"]) <= set(texts_of(figure))
        bins = figure.axes[0].patches[-1].get_data().values.reshape(len(buckets), -1)
        drawn = [
            b[0] if single else b.sum() for b, single in zip(bins, buckets["single"], strict=True)
        ]
        assert drawn == list(buckets["rows"])
    with pytest.raises(sqldi.InputError, match="no buckets"):
        model.plot_buckets("id")


def test_html_is_escaped(database, model):
    analysis = database.analyze(TABLE)
    assert MARKUP in texts_of(analysis.plot())
    for shown in (analysis, model):
        assert "<b>" not in shown._repr_html_()
        assert shown._repr_html_().count("&lt;b&gt;") == 3
        assert MARKUP in repr(shown)


@pytest.mark.parametrize(
    ("library", "method", "package"),
    [("faiss", "duplicates", "faiss-cpu"), ("matplotlib", "plot_map", "matplotlib")],
)
def test_a_missing_extra_says_what_to_install(monkeypatch, model, library, method, package):
    for module in ("sqldi.model.geometry", "sqldi.api.duplicates", "sqldi.explore.plots"):
        monkeypatch.delitem(sys.modules, module, raising=False)
        monkeypatch.delattr(module, raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(sqldi.SqldiError, match=f"pip install {package}"):
        getattr(model, method)()
