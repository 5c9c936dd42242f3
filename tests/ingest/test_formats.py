"""Parquet, xlsx and DataFrames."""

import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from sqldi.errors import InputError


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
        "nothing": (pa.nulls(1), "text", None),
    }
    path = tmp_path / "data.parquet"
    parquet.write_table(pa.table({name: column[0] for name, column in columns.items()}), path)
    table = loaded(path)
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
