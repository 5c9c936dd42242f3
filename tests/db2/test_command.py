"""`sqldi translate` and the files it is given. None of this has a database to reach."""

import subprocess
import sys

import pytest

from sqldi.db2.translation import read_script
from sqldi.errors import InputError
from support.cli import SQLDI, assert_refused, cli_environment, run_cli

DB2 = "SELECT 'Café €'\r\nFROM t WITH UR;\r\n"
POSTGRES = "SELECT 'Café €'\r\nFROM t;\r\n"


def test_stdin_comes_out_as_utf8_with_its_line_ends():
    result = subprocess.run(
        [*SQLDI, "translate"],
        input=DB2.encode("cp1252"),
        env=cli_environment({"PYTHONIOENCODING": "ascii"}),
        capture_output=True,
        check=True,
    )
    assert result.stdout == POSTGRES.encode()
    assert b"Windows-1252" in result.stderr


def test_an_ebcdic_file_is_read_when_its_encoding_is_named(tmp_path):
    file = tmp_path / "query.sql"
    file.write_bytes("-- a\x85SELECT 1 WITH UR".encode("cp037"))
    assert run_cli("translate", file, "--encoding", "cp037").stdout == "-- a\nSELECT 1"


def test_a_bad_statement_leaves_no_output():
    result = run_cli("translate", input="SELECT 1 WITH UR;\nSELECT 'a")
    assert_refused(result, "Line 2", "never closed")
    assert result.stdout == ""


def test_a_missing_file_is_refused(tmp_path):
    assert_refused(run_cli("translate", tmp_path / "absent.sql"), "absent.sql", "No such file")


def test_other_commands_do_not_load_the_tokenizer():
    check = "import sys, sqldi.cli.main; print('sqlglot' in sys.modules)"
    assert run_cli("-c", check, command=[sys.executable]).stdout == "False\n"


@pytest.mark.parametrize(
    "data",
    [
        *(
            DB2.encode(encoding)
            for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
        f"\ufeff{DB2}".encode("utf-16-be"),
        f"{DB2}\x1a".encode("cp1252"),
    ],
)
def test_the_encoding_is_detected(data):
    assert read_script(data, None, []) == DB2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"SELECT\n'\x81'", "Line 2 is not Windows-1252"),
        (DB2.encode() * 20 + b"'\xe9'", "Line 41 is not utf-8"),
        (DB2.encode("utf-16") + b"x", "Line 3 is not UTF-16"),
        ("SELECT A FROM T\x85".encode("cp037"), "Line 1: control character"),
        (b"SELECT 1;\nPK\x03\x04", "Line 2: control character U\\+0003"),
    ],
)
def test_undecodable_bytes_are_refused_with_their_line(data, message):
    with pytest.raises(InputError, match=f"(?i){message}"):
        read_script(data, None, [])


def test_an_unknown_encoding_is_refused():
    with pytest.raises(InputError, match="no encoding 'klingon'"):
        read_script(b"SELECT 1", "klingon", [])
