"""Parquet, xlsx and DataFrames."""

import subprocess
import sys
import uuid
import zipfile
from datetime import date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

from sqldi.errors import InputError, SqldiError


@pytest.fixture
def workbook(tmp_path):
    def save(formats=None, **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cell, number_format in (formats or {}).items():
                sheet[cell].number_format = number_format
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_parquet_keeps_its_types(loaded, tmp_path):
    berlin = pa.timestamp("ns", "Europe/Berlin")
    columns = {
        "code": (pa.array(["007"]).dictionary_encode(), "text", "007"),
        "empty": (pa.array([""]), "text", ""),
        "big": (pa.array([2**64 - 1], pa.uint64()), "numeric", str(2**64 - 1)),
        "price": (pa.array([Decimal("1.50")]), "numeric", "1.50"),
        "ratio": (pa.array([0.1 + 0.2]), "double precision", "0.30000000000000004"),
        "day": (pa.array([date(2024, 3, 4)]), "date", "2024-03-04"),
        "seen": (pa.array([0], berlin), "timestamptz", "1970-01-01 00:00:00+00"),
        "took": (pa.array([timedelta(minutes=-90)]), "interval", "-01:30:00"),
        "tags": (pa.array([[1.5, float("nan")]]), "jsonb", "[1.5, null]"),
        "raw": (pa.array([b"\0\xff"]), "bytea", "\\x00ff"),
        "viewed": (pa.array([b"\xff"], pa.binary_view()), "bytea", "\\xff"),
        "nothing": (pa.nulls(1), "text", None),
    }
    path = tmp_path / "data.parquet"
    data = pa.table({name: column[0] for name, column in columns.items()})
    parquet.write_table(data, path)
    for table in (loaded(path), loaded(data)):
        assert table.types == {name: column[1] for name, column in columns.items()}
        assert table.rows == [tuple(column[2] for column in columns.values())]

    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="Parquet"):
        loaded(path)


def test_a_dataframe_keeps_its_index_and_its_gaps(loaded):
    key = uuid.UUID(int=1)
    frame = pd.DataFrame(
        {
            "Ratio": [1.5, float("nan")],
            "n": pd.array([2**53 + 1, None], "Int64"),
            "mixed": [1, "a"],
            "band": pd.cut([1, float("nan")], [0.5, 2.5]),
            "key": [key, None],
            7: pd.to_datetime(["2024-01-02 03:04", None]),
        },
        index=pd.Index(["007", "7"], name="id"),
    )
    table = loaded(frame)
    assert list(table.types) == ["id", "ratio", "n", "mixed", "band", "key", "column_7"]
    assert table.rows == [
        ("007", "1.5", str(2**53 + 1), "1", "(0.5, 2.5]", str(key), "2024-01-02 03:04:00"),
        ("7", None, None, "a", None, None, None),
    ]


def test_numbers_held_as_text_are_converted_on_request(loaded):
    frame = pd.DataFrame({"total": ["10.5", " ", None], "n": [1.0, None, 3.0]})
    assert "--type total=numeric" in loaded(frame).notices
    table = loaded(frame, types={"total": "numeric", "n": "integer"})
    assert table.rows == [("10.5", "1"), (None, None), (None, "3")]


def test_a_sheet_gives_what_it_shows(loaded, workbook):
    rows = [
        ["Sales"],
        [],
        [None, "Zip", "Rate", "Day", "Paid", "Typed", "Count"],
        [None, 412, 1.234, datetime(2024, 3, 4), True, "1,5", "1.200"],
        [],
        [None, "10115", "#DIV/0!", "5 Jan 2024", False, "2,25", 5],
    ]
    table = loaded(workbook({"B4": "00000"}, sales=rows))
    assert list(table.types.values()) == [
        "text",
        "numeric",
        "date",
        "boolean",
        "numeric",
        "integer",
    ]
    assert table.rows == [
        ("00412", "1.234", "2024-03-04", "true", "1.5", "1200"),
        ("10115", None, "2024-01-05", "false", "2.25", "5"),
    ]


def test_one_of_several_sheets_must_be_chosen(loaded, workbook):
    path = workbook(first=[["a"], [1]], second=[["b"], [2]])
    with pytest.raises(InputError, match="--sheet first"):
        loaded(path)
    assert loaded(path, sheet="second").rows == [("2",)]


def test_broken_workbooks_are_refused(loaded, workbook):
    path = workbook(sums=[["a", "b"], [1, "=A2*2"]])
    with pytest.raises(InputError, match="B2 has a formula"):
        loaded(path)
    with pytest.raises(InputError, match="not a readable xlsx"):
        loaded(path.read_bytes()[:-50])


def test_far_dates_stay_where_they_are(loaded, tmp_path):
    path, far = tmp_path / "data.parquet", [datetime(9999, 12, 31), datetime(1, 1, 1)]
    parquet.write_table(pa.table({"at": far}), path, use_deprecated_int96_timestamps=True)
    assert loaded(path).column("at") == ["9999-12-31 00:00:00", "0001-01-01 00:00:00"]
    beyond = pa.array([2**61], pa.timestamp("us"))
    for values in (beyond, pa.StructArray.from_arrays([beyond], ["t"])):
        parquet.write_table(pa.table({"at": values}), path)
        with pytest.raises(InputError, match="Column at has a value that cannot be loaded"):
            loaded(path)


@pytest.mark.parametrize("index", [None, pd.RangeIndex(2001, 2003, name="year"), [1001, 2005]])
def test_parquet_gives_what_its_dataframe_does(loaded, dsn, db, tmp_path, index):
    months = pd.period_range("2024-01", periods=2, freq="M")
    frame = pd.DataFrame({"month": months, "band": pd.interval_range(0, 2)}, index=index)
    frame.to_parquet(tmp_path / "data.parquet")
    expected = loaded(frame)
    assert expected.column("month") == ["2024-01", "2024-02"]
    assert len(expected.types) == (2 if index is None else 3)
    # A new process has not heard of pandas' types.
    program = "import sys; from sqldi.ingest.loading import load; load(*sys.argv[1:])"
    copy = f"{expected.result.table}_copy"
    subprocess.run(
        [sys.executable, "-c", program, dsn, tmp_path / "data.parquet", copy], check=True
    )
    selected = ", ".join(f"{name}::text" for name in expected.types)
    assert db.execute(f"SELECT {selected} FROM {copy}").fetchall() == expected.rows


def test_a_directory_of_parquet_files(loaded, tmp_path):
    parts = {
        "year=2023/zip=00412/a.parquet": {"n": [1]},
        "year=2024/zip=__HIVE_DEFAULT_PARTITION__/b.parquet": {"n": [2.5], "late": ["x"]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(parents=True)
        parquet.write_table(pa.table(columns), tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    table = loaded(tmp_path)
    assert table.types == {
        "n": "double precision",
        "late": "text",
        "year": "integer",
        "zip": "text",
    }
    assert table.rows == [("1", None, "2023", "00412"), ("2.5", "x", "2024", None)]

    (tmp_path / "notes.csv").write_text("a,b\n")
    with pytest.raises(InputError, match="only Parquet files"):
        loaded(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted rows"):
        loaded(tmp_path)


def test_a_row_of_too_many_numbers_gets_a_hint(loaded):
    with pytest.raises(SqldiError, match="about 1,000 columns"):
        loaded(pa.table({f"c{n}": [0.5] for n in range(1100)}))


def test_sparse_columns_are_numbers(loaded):
    frame = pd.DataFrame({"refund": pd.arrays.SparseArray([0, 1.5, None], fill_value=0)})
    table = loaded(frame)
    assert (table.types, table.column("refund")) == (
        {"refund": "double precision"},
        ["0", "1.5", None],
    )


def test_an_index_is_kept_unless_it_only_counts(loaded):
    frame = pd.DataFrame({"n": [1, 2, 3]})
    assert list(loaded(pd.concat([frame, frame])).types) == ["n"]
    assert loaded(frame.set_axis([1001, 2005, 3007])).column("index") == ["1001", "2005", "3007"]
    name = loaded(frame).result.table
    assert loaded(frame[frame["n"] > 1], name, replace=True).rows == [("2",), ("3",)]


def test_polars_and_arrow_load_as_pandas_does(loaded):
    columns = {"Name": ["a", None], "n": [1, 2], "tags": [["x"], []], "raw": [b"\xff", None]}
    expected = loaded(pd.DataFrame(columns))
    as_labels = pl.DataFrame(columns).cast({"Name": pl.Categorical})
    for frame in (pl.DataFrame(columns), as_labels, pa.table(columns), pa.record_batch(columns)):
        table = loaded(frame)
        assert (table.types, table.rows) == (expected.types, expected.rows)
    with pytest.raises(InputError, match="Collect it"):
        loaded(pl.DataFrame(columns).lazy())
    with pytest.raises(InputError, match="A Series cannot"):
        loaded(pd.Series([1]))


def test_a_workbook_as_excel_stores_it(loaded, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        hours, clock = (book.add_format({"num_format": f}) for f in ("[h]:mm", "h:mm"))
        sheet.merge_range("A1:E1", "Sales")
        sheet.write_row("A2", ["area", "from", "to", "worked", "clock"])
        sheet.merge_range("A3:A4", "North")
        sheet.write_row("B3", ["a\r\nb", "_x000D_"])
        sheet.merge_range("B4:C4", "both")
        sheet.write_column("D3", [0.5, 0.25], hours)
        sheet.write_column("E3", [0.5, 1.25], clock)
        sheet.merge_range("A5:E5", "Source: our own figures")
    table = loaded(tmp_path / "book.xlsx")
    assert list(table.types.values()) == ["text", "text", "text", "interval", "interval"]
    assert table.rows == [
        ("North", "a\r\nb", "_x000D_", "12:00:00", "12:00:00"),
        ("North", "both", "both", "06:00:00", "1 day 06:00:00"),
    ]


def test_a_workbooks_styles_may_have_another_name(loaded, workbook, tmp_path):
    with (
        zipfile.ZipFile(workbook(days=[["day"], [date(2024, 3, 4)]])) as usual,
        zipfile.ZipFile(tmp_path / "moved.xlsx", "w") as moved,
    ):
        for name in usual.namelist():
            content = usual.read(name).replace(b"styles.xml", b"formats.xml")
            moved.writestr(name.replace("styles.xml", "formats.xml"), content)
    assert loaded(tmp_path / "moved.xlsx").rows == [("2024-03-04",)]
