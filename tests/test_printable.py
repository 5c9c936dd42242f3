"""No control character in a name or a value reaches the terminal, and what is shown still runs."""

import json
import os
import pty
import random
import re
import subprocess
import traceback

import pytest
from psycopg import sql

import sqldi
from sqldi.printable import printable_sql, shell_word
from support.cli import SQLDI, cli_environment, run_cli
from support.models import value_of
from support.waiting import wait_for

ODD = "\x1b[2J\x9b\x7f\u202e[/b]"
TABLE = f'"t{ODD}"'
RAW = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def odd_texts():
    chosen = random.Random(1)
    letters = "a1é '\"\\$-/*\n\r\t\x07\x1b\x7f\x85\u202e\u2066"
    return ["".join(chosen.choices(letters, k=chosen.randint(1, 9))) for _ in range(300)]


@pytest.fixture
def odd_table(db):
    db.execute(f"""
        CREATE TABLE {TABLE} AS
        SELECT '{ODD}' || i % 7 AS "c{ODD}", 'k' || i % 3 AS kind FROM generate_series(1, 200) i""")


def test_shown_sql_means_the_same(db):
    for text in odd_texts():
        parts = (sql.Literal(text), sql.SQL(f"$q${text}$q$"), sql.Identifier(text))
        statement = sql.SQL("/* it's */ SELECT {}, {} AS {}").format(*parts).as_string(db)
        shown = printable_sql(statement)
        assert not RAW.search(shown.replace("\t", ""))
        cursor = db.execute(shown)
        assert (*cursor.fetchone(), cursor.description[1].name) == (text, text, text)


def test_shown_arguments_mean_the_same():
    words = " ".join(map(shell_word, odd_texts()))
    assert not RAW.search(words)
    echoed = subprocess.check_output(["bash", "-c", rf"printf '%s\0' {words}"])
    assert echoed.decode().split("\0")[:-1] == odd_texts()


@pytest.mark.usefixtures("odd_table")
def test_commands(db, dsn, tmp_path):
    def shown(*arguments, status=0):
        result = run_cli(*arguments, "--dsn", dsn)
        output = result.stdout + result.stderr
        assert result.returncode == status, output
        assert not RAW.search(output)
        assert "[2J" in output
        return result

    assert r"\x1b[2J\x9b\x7f\u202e[/b]" in shown("analyze", TABLE).stdout
    assert json.loads(shown("analyze", TABLE, "--json").stdout)["table"].endswith(TABLE)
    shown("refresh", TABLE, status=1)
    example = shown("train", TABLE, "--epochs=0").stderr.splitlines()[-1]
    best, score = db.execute(example).fetchone()
    assert (best[:-1], score) == (ODD, pytest.approx(1))
    shown("models")
    shown("deploy", TABLE, 9, status=1)
    (tmp_path / "odd.csv").write_text(f"a{ODD},b\n1,2\n")
    shown("load", tmp_path / "odd.csv", "--table", f'"u{ODD}"')


@pytest.mark.usefixtures("odd_table")
def test_the_workers_log(db, dsn):
    job = value_of(db, "SELECT sqldi.enable_ai_query(%s, epochs => 0)", [TABLE])
    command = [*SQLDI, "worker", "--dsn", dsn]
    with subprocess.Popen(command, env=cli_environment(), stderr=subprocess.PIPE) as worker:
        try:
            wait_for(db, "(SELECT version FROM sqldi.training_jobs WHERE job_id = %s)", [job])
        finally:
            worker.terminate()
        log = worker.stderr.read().decode()
    assert r"\x1b[2J" in log
    assert not RAW.search(log)


@pytest.mark.usefixtures("odd_table")
def test_python(dsn, capsys):
    with sqldi.connect(dsn) as database:
        cards = [database.analyze(TABLE), database.train(TABLE, epochs=0)]
        with pytest.raises(sqldi.SqldiError) as refusal:
            database.sql("SELECT %s::text::integer", [ODD])
        assert database.sql(f"TABLE {TABLE}").iloc[0, 0].startswith(ODD)
    texts = [*map(repr, cards), *(card._repr_html_() for card in cards), capsys.readouterr().err]
    for text in [*texts, "".join(traceback.format_exception(refusal.value))]:
        assert r"\x1b[2J" in text
        assert not RAW.search(text)


def test_a_translation_is_escaped_only_for_a_terminal():
    script = "SELECT '\u202e[/b]' FROM t;\n"
    assert run_cli("translate", input=script).stdout == script
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "wb") as output:
        options = {"input": script.encode(), "stdout": output, "env": cli_environment()}
        subprocess.run([*SQLDI, "translate"], check=True, **options)
        assert shown.read(1000) == b"SELECT E'\\u202e[/b]' FROM t;\r\n"
