"""Text files as people save them: the right table, or a message with the line and the option."""

import gzip
import unicodedata

import pytest

from sqldi.errors import InputError
from sqldi.ingest import delimited
from sqldi.ingest.options import MAX_CELL_BYTES, MAX_ROW_BYTES

HEADER = "id,name,amount,day\n"
BODY = '1,Zoë Ek,1234.5,2024-03-14\n2,"Smith, ""Jo""",-3.25,2024-01-02\n3,,,\n'
CLEAN = HEADER + BODY
SAVED_AS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "no-break space": CLEAN.replace("ë E", "ë\u00a0E"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Sales, by day\n\n" + CLEAN,
    "padded title": "Sales,,,\n" + CLEAN,
    "details": "Exported,2024-05-01,,\nBy,Ann,,\n,,,\n" + CLEAN,
    "sep line": "sep=,\n" + CLEAN,
    "padded": CLEAN.replace("id,name", " ID , Name ").replace(',"S', ', "S').replace('",', '" ,'),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below the header": HEADER + BODY.replace("\n", ",\n"),
    "null words": CLEAN.replace("3,,,", "3,NA,n/a,-"),
    "german": "id;name;amount;day\n1;Zoë Ek;1.234,5;14.03.2024\n"
    '2;"Smith, ""Jo""";-3,25;02.01.2024\n3;;;\n',
    "tabs": "id\tname\tamount\tday\n1\tZoë Ek\t1,234.5\t3/14/2024\n"
    '2\tSmith, "Jo"\t(3.25)\t1/2/2024\n3\t\t\t\n',
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_same_table(loaded, form):
    table = loaded(SAVED_AS[form])
    assert table.types == {"id": "integer", "name": "text", "amount": "numeric", "day": "date"}
    assert table.rows == [
        ("1", "Zoë Ek", "1234.5", "2024-03-14"),
        ("2", 'Smith, "Jo"', "-3.25", "2024-01-02"),
        ("3", None, None, None),
    ]


@pytest.mark.parametrize(
    ("cells", "sql_type", "expected"),
    [
        ("007|7", "text", "007|7"),
        ("9007199254740993|1", "bigint", "9007199254740993|1"),
        ("12345678901234567890123|1", "text", "12345678901234567890123|1"),
        ("+441234567890|+15551234567", "text", "+441234567890|+15551234567"),
        ("12E3|4512", "text", "12E3|4512"),
        ("1.2.10|3.1.12", "text", "1.2.10|3.1.12"),
        ("12.0|3.0", "integer", "12|3"),
        ("1.5e3|2e-2|inf", "numeric", "1500|0.02|Infinity"),
        ("$1,200.50|-$3|4-|\u22125", "numeric", "1200.50|-3|-4|-5"),
        ("1\u00a0234,5|2", "numeric", "1234.5|2"),
        ("1,234,567|12,34,567", "integer", "1234567|1234567"),
        ("$1|€2", "text", "$1|€2"),
        ("TRUE|false", "boolean", "true|false"),
        ("None|-|Some", "text", "None|-|Some"),
        ("NA|DE|FR", "text", "NA|DE|FR"),
        ("5 Jan 2024|March 3rd, 2023|07-SEP-99", "date", "2024-01-05|2023-03-03|1999-09-07"),
        ("01/01/2024|2024/2/29", "date", "2024-01-01|2024-02-29"),
        ("2023-02-29|2023-01-01", "text", "2023-02-29|2023-01-01"),
        ("1/13/2024 1:05 PM|1/2/2024", "timestamp", "2024-01-13 13:05:00|2024-01-02 00:00:00"),
        ("2024-01-01T10:00:00+02:00", "timestamptz", "2024-01-01 08:00:00+00"),
        ("2024-01-01 10:00Z|2024-01-01 10:00", "text", "2024-01-01 10:00Z|2024-01-01 10:00"),
        ("09:30|1:15 pm", "time", "09:30:00|13:15:00"),
        ("\\.|x", "text", "\\.|x"),
    ],
)
def test_types(loaded, cells, sql_type, expected):
    table = loaded("k;v\n" + "".join(f"1;{cell}\n" for cell in cells.split("|")))
    assert (table.types["v"], table.column("v")) == (sql_type, expected.split("|"))


@pytest.mark.parametrize(
    ("content", "phrases", "options", "last_row"),
    [
        ("d\n03/04/2024\n", "line 2|--date-order", {"date_order": "dmy"}, ("2024-04-03",)),
        ("a;b\nx;2\ny;1.234\n", "line 3|--decimal-mark", {"decimal_mark": ","}, ("y", "1234")),
        ('a,b\n"x\ny",1\n\nz,2,3\n', "Line 5|--last-line 4", {"last_line": 4}, ("x\ny", "1")),
        ('a,b\nx,1\n"y,2\nz,3\n', "line 3|--no-quotes", {"quotes": False}, ("z", "3")),
        ('a,b\n"x,1\n"y",2\n', "line 2|--no-quotes", {"quotes": False}, ('"y"', "2")),
        ("x,1\ny,2\n", "Line 1|--header-line 0", {"header_line": 0}, ("y", "2")),
        ("a,b\n,kg\nx,1\ny,2\n", "Line 2|--first-line 3", {"first_line": 3}, ("y", "2")),
        ("a;b,c\nx;1,5\n", "--delimiter", {"delimiter": ";"}, ("x", "1.5")),
        ("a\n、\n".encode("sjis"), "Line 2|--encoding", {"encoding": "sjis"}, ("、",)),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(loaded, content, phrases, options, last_row):
    with pytest.raises(InputError) as refusal:
        loaded(content)
    for phrase in phrases.split("|"):
        assert phrase in str(refusal.value)
    assert loaded(content, **options).rows[-1] == last_row


REFUSED = {
    "is empty": ("", {}),
    "no rows": ("a,b\n", {}),
    "cut short": (gzip.compress(CLEAN.encode())[:-12], {}),
    "Line 3 is not utf-8": (f"a\n{'é' * 300}\n".encode() + b"\xe9\n", {}),
    "line 2 .* NUL": ("a,b\nx\0y,1\n", {}),
    "line 3 has a cell over": ("a,b\nx,1\n" + "y" * (MAX_CELL_BYTES + 1) + ",2\n", {}),
    "Line 3 is longer": ("a,b\nx,1\n" + "y" * 2 * MAX_ROW_BYTES, {}),
    "1,601 columns": ("a," * 1600 + "a\n" + "1," * 1600 + "1\n", {}),
    "limit of 2": (CLEAN, {"max_rows": 2}),
    "cannot be date: line 2": (CLEAN, {"types": {"name": "date"}}),
    "need numeric": (CLEAN, {"types": {"amount": "integer"}}),
    "not a column": (CLEAN, {"types": {"nam": "text"}}),
    "no encoding": (CLEAN, {"encoding": "hex"}),
    "--sheet does not apply": (CLEAN, {"sheet": "a"}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(loaded, message):
    content, options = REFUSED[message]
    with pytest.raises(InputError, match=message):
        loaded(content, **options)


def test_a_guessed_encoding_is_shown_and_can_be_overruled(loaded):
    content = ("a\n" + "Люблин").encode("cp1251")
    assert "'Ëþáëèí'. If that looks wrong, give --encoding" in loaded(content).notices
    table = loaded(content, encoding="cp1251")
    assert (table.rows, table.notices) == ([("Люблин",)], "")


def test_blanks_around_quotes_go_and_those_inside_stay(loaded):
    content = '"Sales" by day\n\na,b\n"x" , "say ""hi"" ,\nthen go" \n"" ,"y"\nz,5" disk\n'
    assert loaded(content).rows == [("x", 'say "hi" ,\nthen go'), (None, "y"), ("z", '5" disk')]
    with pytest.raises(InputError, match="line 3 has an unclosed quote"):
        loaded('a,b\n"x" ,1\n"y" "z",2\n')


def test_late_rows_decide_types_and_rows_may_span_lines(loaded, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 200)
    rows = "".join(f'{i},{i},{i},01/02/2024,"a\r\nb"\r\n' for i in range(250))
    content = f"code,n,dirty,day,note\r\n{rows}007,0.5,about 3,13/02/2024,é\r\n"
    table = loaded(content.encode("cp1252"))
    assert list(table.types.values()) == ["text", "numeric", "text", "date", "text"]
    assert table.rows[:-1] == [(str(i),) * 3 + ("2024-02-01", "a\r\nb") for i in range(250)]
    assert table.rows[-1] == ("007", "0.5", "about 3", "2024-02-13", "é")
    assert "line 502 has 'about 3'" in table.notices
    assert "read as Windows-1252" in table.notices


def test_other_columns_settle_a_doubt_and_a_notice_says_so(loaded):
    table = loaded("a;b;c;d\n1,5;1.200;13/01/2024;03/04/2024\n")
    assert table.rows == [("1.5", "1200", "2024-01-13", "2024-04-03")]
    assert "mark thousands" in table.notices
    assert "d: read day first" in table.notices


def test_given_types_and_null_words(loaded):
    types = {"Zip": "text", "n": "integer", "day": "date", "ok": "boolean"}
    content = "Zip,n,day,ok,x\n12345,007,20240131,Yes,NA\n1,-999,,no,b\n"
    table = loaded(content, types=types, null_values=["-999"])
    assert list(table.types.values()) == [*types.values(), "text"]
    assert table.rows == [
        ("12345", "7", "2024-01-31", "true", "NA"),
        ("1", None, None, "false", "b"),
    ]


def test_headers_become_names_that_need_no_quotes(loaded):
    names = {
        "customerID": "customer_id",
        "Order": "order_",
        "order ": "order_2",
        "": "column_4",
        "2nd Größe (%)": "column_2nd_grosse_percent",
        "xmin": "xmin_",
        "Город": "город",
        "x" * 70: "x" * 63,
        "x" * 71: "x" * 61 + "_2",
    }
    table = loaded(",".join(names) + "\n" + ",".join("1" * len(names)))
    assert list(table.types) == list(names.values())
    assert "column_4 has no header" in table.notices


def test_numbers_that_could_be_something_else_get_a_notice(loaded):
    notices = loaded("area,phone,due_date,weight\n(212),555 123 456,45365,12 kg\n").notices
    for phrase in ("'(212)' was read as -212", "--type phone=text", "serial dates", "'12 kg'"):
        assert phrase in notices
