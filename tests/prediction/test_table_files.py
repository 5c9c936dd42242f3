"""The files that `--out` writes."""

import csv
import os
from datetime import UTC, date, datetime

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest

from sqldi.api.table_files import write_table
from sqldi.api.values import Table
from sqldi.errors import InputError

TEXTS = ["=1+1", "@a", "-2+3", "-12.5", "007", "#N/A", 'é,"\n', "a\x1bb", None]
TABLE = Table(("=text", "score"), [TEXTS, np.arange(len(TEXTS)) - 0.5])


def test_a_formula_stays_text_in_each_format(tmp_path):
    for suffix in ("CSV", "xlsx", "parquet"):
        write_table(TABLE, tmp_path / f"t.{suffix}")
    with (tmp_path / "t.CSV").open(encoding="utf-8", newline="") as file:
        texts, scores = zip(*csv.reader(file), strict=True)
    assert texts == ("\ufeff'=text", "'=1+1", "'@a", "'-2+3", *TEXTS[3:-1], "")
    assert scores[1] == "-0.5"

    texts, scores = openpyxl.load_workbook(tmp_path / "t.xlsx").active.columns
    assert [cell.value for cell in texts] == ["=text", *TEXTS[:-2], r"a\x1bb", None]
    assert {cell.data_type for cell in texts[:-1]} == {"s"}
    assert scores[1].value == -0.5
    assert pq.read_table(tmp_path / "t.parquet")["=text"].to_pylist() == TEXTS


def test_what_a_sheet_would_change_becomes_text(tmp_path):
    cells = [2**60, float("nan"), datetime(2024, 1, 1, tzinfo=UTC), date(2024, 1, 2), True]
    write_table(Table(["x"], [cells]), tmp_path / "t.xlsx")
    (found,) = openpyxl.load_workbook(tmp_path / "t.xlsx").active.iter_cols(values_only=True)
    assert [*map(str, found[1:])] == [*map(str, cells[:3]), "2024-01-02 00:00:00", "True"]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "t.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        write_table(TABLE, path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]
