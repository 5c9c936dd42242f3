"""The README's commands, and the SQL of every page, work as written."""

import re
import subprocess

import psycopg
import pytest

from sqldi.server import EmbeddedServer
from support.cli import cli_environment
from support.models import value_of
from support.pages import code_blocks
from support.servers import REPOSITORY, copy_builds, reachable_directory

README = REPOSITORY / "README.md"
PAGES_ON_THE_DEMO = [README, REPOSITORY / "docs" / "scoring.md"]


def run_shell(script, home):
    result = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=REPOSITORY,
        env=cli_environment({"SQLDI_HOME": home}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def followed():
    """The server and the output that a newcomer has after running the README's commands."""
    with reachable_directory() as home:
        copy_builds(home)
        server = EmbeddedServer(home)
        try:
            yield server, run_shell("".join(code_blocks(README, "sh")), home)
        finally:
            server.stop()


@pytest.fixture
def demo(followed):
    with psycopg.connect(followed[0].dsn(), autocommit=True) as connection:
        yield connection


def test_the_demo_answers_with_all_four_functions(followed, demo):
    _, output = followed
    for function in ("ai_similarity", "ai_semantic_cluster", "ai_analogy", "ai_commonality"):
        assert function in output
    assert re.search(r"score\n\s+LAX\s+Los Angeles", output)
    assert f"{value_of(demo, 'SHOW sqldi.kernel')} kernel" in output
    assert value_of(demo, "SELECT count(*) FROM flights") == 336_776


def test_a_second_demo_changes_nothing_and_its_psql_command_works(followed, demo):
    state = """SELECT (SELECT count(*) FROM flights), array_agg(model_id)
               FROM sqldi.models WHERE object = 'flights'::regclass"""
    before = demo.execute(state).fetchone()
    demo_again = "make --silent --no-print-directory demo"  # Also under a recursive make.
    psql = run_shell(demo_again, followed[0].home).splitlines()[-1]
    assert demo.execute(state).fetchone() == before
    assert run_shell(f"{psql} -Atc 'SELECT count(*) FROM flights'", "/nowhere") == "336776\n"


@pytest.mark.parametrize("page", PAGES_ON_THE_DEMO, ids=lambda page: page.name)
def test_sql_gives_the_answers_that_its_comments_promise(demo, page):
    statements = re.findall(r"(?s)(.*?;)(?: +-- ([^\n]*))?\n", "".join(code_blocks(page, "sql")))
    assert statements
    for statement, promised in statements:
        answers = [str(row[0]) for row in demo.execute(statement)]
        assert answers, statement
        if promised:
            assert answers == promised.split(", ")
