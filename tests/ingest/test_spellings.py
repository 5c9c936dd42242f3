"""Values that could be read in two ways, of which the header or their neighbours show one."""

from datetime import date

import pytest

from sqldi.engines.run import train
from sqldi.errors import InputError
from sqldi.options import TrainOptions


def column(header, cells):
    return f"k;{header}\n" + "".join(f"1;{cell}\n" for cell in cells.split("|"))


@pytest.mark.parametrize(
    ("header", "cells", "sql_type", "expected"),
    [
        ("icd9_code", "345.1|345.10|250.00", "text", "345.1|345.10|250.00"),
        ("App Version", "3.9|3.10", "text", "3.9|3.10"),
        ("diag_1", "250|250.0|428.1", "text", "250|250.0|428.1"),
        ("version", "1.5|2.5", "numeric", "1.5|2.5"),
        ("flight_no", "12.0|13", "integer", "12|13"),
        ("Sort Code", "20-11-45|30-09-12", "text", "20-11-45|30-09-12"),
        ("sortcode", "20-11-15|10-09-12", "text", "20-11-15|10-09-12"),
        ("date_key", "20-11-15|10-09-12", "date", "2015-11-20|2012-09-10"),
        ("birth_date", "16-07-68|23-10-54|02-03-05", "date", "1968-07-16|1954-10-23|2005-03-02"),
        ("DOB", "16-JUL-38", "date", "1938-07-16"),
        ("maturity", "16-07-54", "date", "2054-07-16"),
        ("region", "NA|Europe|APAC", "text", "NA|Europe|APAC"),
        ("market", "NA|Asia Pacific", "text", "NA|Asia Pacific"),
        ("colour", "NA|Red|Blue", "text", "|Red|Blue"),
        ("share", "20.5%|-3%|0", "numeric", "20.5|-3|0"),
        ("share", "12,5 %|7,25\u00a0%", "numeric", "12.5|7.25"),
        ("share", "20%|0.2", "text", "20%|0.2"),
        ("share", "0.2|20%", "text", "0.2|20%"),
        ("sum", "1,200.50 Dr|300.00 Cr|1,23,456.00CR", "numeric", "-1200.50|300.00|123456.00"),
        ("sum", "Dr. 5.50|$7.25 cr|0.00", "numeric", "-5.50|7.25|0.00"),
        ("sum", "25.00 CR|10.50", "numeric", "-25.00|10.50"),
        ("sum", "1.200,50 S|3,00 H", "numeric", "-1200.50|3.00"),
        ("sum", "1.50 Dr|2.50 Cr|3.50", "text", "1.50 Dr|2.50 Cr|3.50"),
        ("sum", "-1.50 Dr|2.50 Cr", "text", "-1.50 Dr|2.50 Cr"),
        ("age", "25|Unknown|**|(D)|not stated|k.A.|..", "integer", "25||||||"),
        ("chromosome", "1|2|X", "text", "1|2|X"),
        ("status", "open|Unknown", "text", "open|Unknown"),
        ("day", "0000-00-00|2024-01-02", "date", "|2024-01-02"),
        ("day", "00.00.0000|14.03.2024", "date", "|2024-03-14"),
        ("at", "0000-00-00 00:00:00|2024-01-02 03:04", "timestamp", "|2024-01-02 03:04:00"),
        ("at", "2015-07-01-00.20.09.411075", "timestamp", "2015-07-01 00:20:09.411075"),
        ("at", "2015-07-01-24.00.00.000000000000", "timestamp", "2015-07-02 00:00:00"),
        ("v", "08.05.02|17.30.00", "time", "08:05:02|17:30:00"),
        ("start_time", "08.05.02|11.10.12", "time", "08:05:02|11:10:12"),
        ("v", "+000120.|-000007.|+000000000004.", "integer", "120|-7|4"),
        ("v", "0052750.00|-0000041.25", "numeric", "52750.00|-41.25"),
        ("v", "+1.25000000000000E+002", "numeric", "125.000000000000"),
        ("took", "30:00:00|0:45:10", "interval", "30:00:00|00:45:10"),
        (
            "took",
            "1 day, 6:00:00|-1 days +23:00:00",
            "interval",
            "1 day 06:00:00|-1 days +23:00:00",
        ),
    ],
)
def test_a_column_is_read_right(loaded, header, cells, sql_type, expected):
    table = loaded(column(header, cells))
    name = list(table.types)[1]
    assert table.types[name] == sql_type
    assert table.column(name) == [cell or None for cell in expected.split("|")]


def test_a_number_that_is_spelled_twice_gets_a_note(loaded):
    table = loaded(column("price", "3.1|2.5|3.10"))
    assert table.types["price"] == "numeric"
    assert "3.1 and 3.10 are the same number. If it is a code, give --type" in table.notices
    assert loaded(column("price", "3.1|2.50")).notices == ""


def test_a_year_that_could_be_in_either_century_is_refused(loaded):
    content = column("hired", f"14/03/{(date.today().year + 20) % 100}|15/03/99")
    with pytest.raises(InputError, match=r"(?s)line 2 .*--first-year 1930"):
        loaded(content)
    found = loaded(content, first_year=1930).column("hired")
    assert found == [f"{date.today().year - 80}-03-14", "1999-03-15"]


def test_only_one_unit_can_move_to_the_header(loaded):
    assert "move the unit" in loaded(column("weight", "5 kg|7 kg")).notices
    assert "move the unit" not in loaded(column("weight", "5 kg|700 g")).notices


def test_stated_types_take_these_spellings_too(loaded):
    types = {"AT": "timestamp", "clock": "time", "n": "integer", "day": "date"}
    content = "at,clock,n,day\n2015-07-01-00.20.09,08.05.02,+000120.,0000-00-00\n"
    assert loaded(content, types=types).rows == [("2015-07-01 00:20:09", "08:05:02", "120", None)]


def test_what_is_loaded_is_trained_as_what_it_is(loaded, dsn, db):
    header = "turnout,county,fips,state_fp,supply_class,naics_2017,age,pupils_per_class\n"
    rows = "".join(
        f"{20 + n * 0.7:.1f}%,c{n},{31001 + n % 9 * 2},{n % 7},{1100 + n % 5 * 285},"
        f"{44111 + n % 3},{'Unknown' if n == 9 else 20 + n % 30},{20 + n % 9}\n"
        for n in range(40)
    )
    loaded(header + rows, "counties")
    train(dsn, "counties", TrainOptions(epochs=0, threads=1, dimensions=4))
    query = "SELECT kind FROM sqldi.columns WHERE object = 'counties'::regclass ORDER BY column_id"
    kinds = [kind for (kind,) in db.execute(query)]
    assert kinds == ["numeric", "key", *["categorical"] * 4, "numeric", "numeric"]
