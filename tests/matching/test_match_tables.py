"""Matching as users ask for it: by the command, from Python, and as a job."""

import random
import signal
import subprocess
import threading
from datetime import date, timedelta

import psycopg
import pytest

import sqldi
from benchmarks.pooler import can_have_pooler, pooled
from sqldi.engines.matching import run
from sqldi.engines.matching.request import MatchRequest
from sqldi.errors import SqldiError
from sqldi.service.worker import Worker
from sqldi.source import records
from sqldi.store.queue import Queue
from support.cli import SQLDI, assert_refused, cli_environment
from support.databases import fresh_database
from support.models import column_of, train_quickly, value_of
from support.waiting import wait_for

PEOPLE, TWINS = 200, 40
CLUSTERS = "SELECT array_agg(key ORDER BY key) FROM {} GROUP BY cluster HAVING count(*) > 1"
TRUE_CLUSTERS = [[n, PEOPLE + n] for n in range(TWINS)]
STALL = """
CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END';
CREATE TRIGGER stall AFTER INSERT ON {} EXECUTE FUNCTION stall()"""
IS_STALLED = "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')"


def fill(db):
    """The first people come again, each with a slip in the last name."""
    draw = random.Random(0)

    def word():
        return "".join(draw.choice("bdfgklmnprstvz") + draw.choice("aeiou") for _ in range(4))

    cities = [word() for _ in range(12)]
    rows = [
        [word(), word(), draw.choice(cities), date(1950, 1, 1) + timedelta(draw.randrange(20000))]
        for _ in range(PEOPLE)
    ]
    rows += [[first, last[:-1] + "x", *rest] for first, last, *rest in rows[:TWINS]]
    db.execute("""CREATE TABLE people (
        id integer PRIMARY KEY, first_name text, last_name text, city text, born date,
        note text, extra jsonb DEFAULT '{}', row_id uuid DEFAULT gen_random_uuid())""")
    db.cursor().executemany(
        "INSERT INTO people VALUES (%s, %s, %s, %s, %s)", [[n, *row] for n, row in enumerate(rows)]
    )


def clusters(db, result):
    return sorted(column_of(db, CLUSTERS.format(result)))


@pytest.fixture(scope="module")
def dsn(server):
    with fresh_database(server) as created:
        with psycopg.connect(created, autocommit=True) as connection:
            fill(connection)
        yield created


@pytest.fixture
def python(dsn):
    with sqldi.connect(dsn, quiet=True) as connected:
        yield connected


def test_the_command_writes_a_line_for_each_row(db, dsn, run_cli):
    done = run_cli("match", "people", "--into", "twins", "--dsn", dsn)
    assert done.returncode == 0, done.stderr
    assert "80 of 240 rows have a match, in 40 clusters" in done.stdout
    assert "Left out of people: extra, row_id." in done.stdout
    assert "Comparing rows" in done.stderr
    assert clusters(db, "twins") == TRUE_CLUSTERS
    line = db.execute("SELECT * FROM twins WHERE key = 0")
    names = "source key cluster best_source best_match probability reason"
    assert [column.name for column in line.description] == names.split()
    reason = "same: first_name, city, born; close: last_name; blank: note"
    assert line.fetchone() == ("people", 0, 1, "people", PEOPLE, pytest.approx(1, abs=0.1), reason)
    assert_refused(run_cli("match", "people", "--into", "people", "--dsn", dsn), "did not make")


def test_two_tables_may_differ_in_names_and_keys(db, python):
    db.execute(f"""
        CREATE TABLE clients (
            born_at timestamp, town text, full_name text, shop int, n int, PRIMARY KEY (shop, n));
        INSERT INTO clients SELECT born, city, first_name || ' ' || last_name, id % 2, id / 2
        FROM people WHERE id >= {PEOPLE};
        CREATE VIEW firsts AS SELECT * FROM people WHERE id < {PEOPLE}""")
    found = python.match("firsts", "clients", into="linked", one_to_one=True)
    ours = found[found.source == "firsts"]
    expected = {str(n): f"({n % 2},{(PEOPLE + n) // 2})" for n in range(TWINS)}
    assert dict(zip(ours.key, ours.best_match, strict=True)) == expected
    assert "Compared first_name + last_name / full_name, city / town, born / born_at." in value_of(
        db, "SELECT obj_description('linked'::regclass)"
    )
    db.execute(
        "INSERT INTO linked_decisions VALUES ('public.firsts', '50', 'clients', '(0,100)', true)"
    )
    python.match("firsts", "clients", into="linked", one_to_one=True)
    assert value_of(db, "SELECT best_match FROM linked WHERE key = '50'") == "(0,100)"
    db.execute("INSERT INTO linked_decisions VALUES ('firsts', '51', 'clients', '(0,100)', true)")
    with pytest.raises(SqldiError, match="both firsts 50 and firsts 51"):
        python.match("firsts", "clients", into="linked", one_to_one=True)


def test_one_join_cleans_a_column(db, python):
    db.execute("""
        CREATE TABLE bills AS SELECT first_name || ' ' || last_name AS vendor FROM people
        WHERE id BETWEEN 100 AND 199
        UNION ALL SELECT unnest(ARRAY['ACME "LTD".', 'Acme Ltd', 'Acme Ltd', '', NULL, '\\.'])""")
    python.match("people", into="spelled")
    python.match("bills", into="spelled", column="vendor")
    cleaned = "SELECT usual FROM bills JOIN spelled ON key = vendor"
    assert len(column_of(db, cleaned)) == 105
    assert column_of(db, cleaned + " WHERE vendor ILIKE 'acme%'") == ["Acme Ltd"] * 3


@pytest.mark.parametrize(
    ("key", "of_id"),
    [
        ("timestamptz", "timestamptz '2024-01-01' + id * interval '1.5 s'"),
        ("uuid", "row_id"),
        ("char(9)", "nullif(id, 0) || E'\\n'"),
    ],
)
def test_odd_types_and_names(db, python, key, of_id):
    db.execute(f"""
        DROP TABLE IF EXISTS "Odd %s", "Odd %r", "Odd %r_decisions";
        CREATE TABLE "Odd %s" AS
        SELECT coalesce(({of_id})::text, '')::{key} AS "Key", first_name AS "a, b", last_name,
               CASE id WHEN 60 THEN 'infinity' ELSE born END AS born, id % 2 = 0 AS flag,
               CASE id WHEN 61 THEN 'NaN' WHEN 62 THEN 1e400 ELSE id % 200 * 1.5 END AS amount,
               (id % 200)::money AS paid, id % 200 * interval '1 h' AS spent, NULL::int AS nothing
        FROM people;
        ALTER TABLE "Odd %s" ADD PRIMARY KEY ("Key")""")
    assert len(python.match('"Odd %s"', into='"Odd %r"')) == 2 * TWINS
    db.execute("""INSERT INTO "Odd %r_decisions"
                  SELECT source, key, best_source, best_match, false FROM "Odd %r"
                  WHERE cluster = 1""")
    assert len(python.match('"Odd %s"', into='"Odd %r"')) == 2 * TWINS - 2
    assert value_of(db, 'SELECT count(*) FROM "Odd %r" JOIN "Odd %s" ON key = "Key"') == 240


def test_decisions_are_obeyed_and_views_and_grants_stay(db, python):
    python.match("people", into="judged")
    db.execute("""
        CREATE VIEW on_judged AS TABLE judged; GRANT SELECT ON judged TO PUBLIC;
        INSERT INTO judged_decisions VALUES ('people', 0, 'people', 200, false),
            ('people', 100, 'people', 101, true), ('people', 102, 'people', 101, true),
            ('people', 1, 'people', 999, true)""")
    python.match("people", into="judged")
    expected = [*TRUE_CLUSTERS[1:], [100, 101, 102]]
    assert clusters(db, "on_judged") == expected
    assert "person" in value_of(db, "SELECT reason FROM judged WHERE key = 100")
    assert "gone were passed over: 1" in value_of(db, "SELECT obj_description('judged'::regclass)")
    assert value_of(db, "SELECT has_table_privilege('public', 'judged', 'SELECT')")

    with pytest.raises(SqldiError, match="on_judged depends"):
        python.match("people", into="judged", column="city")
    db.execute("INSERT INTO judged_decisions VALUES ('people', 102, 'people', 100, false)")
    with pytest.raises(SqldiError, match="people 100 = people 101 = people 102"):
        python.match("people", into="judged")
    assert clusters(db, "judged") == expected


def test_mistakes_are_refused_and_leave_nothing(db, python, monkeypatch):
    db.execute("""CREATE VIEW keyless AS SELECT city, born FROM people;
                  CREATE VIEW sums AS SELECT id, id * 0.37 AS total FROM people;
                  CREATE TABLE taken_decisions (x int)""")
    for tables, options, message in [
        (["keyless"], {}, "has no key"),
        (["people", "sums"], {}, "nothing comparable"),
        (["people", "people"], {}, "named twice"),
        (["people"], {"min_probability": float("nan")}, "cannot be nan"),
        (["people"], {"columns": ["citty"]}, 'Did you mean "city"'),
        (["people", "sums"], {"column": "city"}, 'sums has no column "city"'),
        (["people"], {"one_to_one": True}, "needs two tables"),
        (["people"], {"into": "nowhere.x"}, "no schema"),
        (["people"], {"into": "x" * 54}, "not a valid name"),
        (["people"], {"into": "taken"}, "not a table of decisions"),
    ]:
        with pytest.raises(SqldiError, match=message) as refusal:
            python.match(*tables, **{"into": "refused", **options})
        assert refusal.value.hint
    for limit, message in [("MOST_CHARACTERS", "239 characters"), ("MOST_ROWS", "239 rows")]:
        monkeypatch.setattr(records, limit, 239)
        with pytest.raises(SqldiError, match=message):
            python.match("people", into="refused")
    assert not column_of(db, "SELECT relname FROM pg_class WHERE relname ~ '^refused'")


def test_a_model_gives_its_key_and_its_vectors(db, dsn, python, monkeypatch):
    db.execute("CREATE TABLE known AS SELECT id + 1000 AS badge, * FROM people")
    train_quickly(dsn, "known", key="badge")
    problems, match = [], run.match
    monkeypatch.setattr(run, "match", lambda *given: problems.append(given[0]) or match(*given))
    assert python.match("known", into="by_model").key.min() == 1000
    python.match("known", into="by_model", column="city")
    stored = "SELECT l2_normalize(embedding)::real[] FROM sqldi.embeddings('known', %s)"
    for problem, column in zip(problems, ["badge", "city"], strict=True):
        expected = db.execute(stored + " ORDER BY value", [column]).fetchone()[0]
        assert problem.embeddings[0].tolist() == pytest.approx(expected, abs=1e-3)


def test_ctrl_c_leaves_the_former_result(db, dsn, python):
    python.match("people", into="former")
    db.execute(STALL.format("former"))
    command = [*SQLDI, "match", "people", "--into", "former", "--columns", "city", "--dsn", dsn]
    with subprocess.Popen(command, env=cli_environment()) as process:
        wait_for(db, IS_STALLED)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert clusters(db, "former") == TRUE_CLUSTERS


@pytest.mark.skipif(not can_have_pooler(), reason="PgBouncer cannot be had here")
def test_through_a_pooler(db, dsn):
    with pooled(dsn, 1) as through:
        run.run_match(through, MatchRequest("people", "pooled"), lambda *_: None)
    assert clusters(db, "pooled") == TRUE_CLUSTERS


def dsn_of(connection, dsn):
    return psycopg.conninfo.make_conninfo(dsn, user=connection.info.user)


def test_select_is_enough_and_the_result_is_the_callers(people, edition_dsn):
    fill(people.owner)
    reader = people.reader.info.user
    with sqldi.connect(dsn_of(people.reader, edition_dsn), quiet=True) as python:
        with pytest.raises(SqldiError, match="may not create tables"):
            python.match("people", into="mine")
        people.admin.execute(f"GRANT CREATE ON SCHEMA public TO {reader}")
        with pytest.raises(SqldiError, match=r"(?s)permission denied.*Match as a role"):
            python.match("people", into="mine")
        people.owner.execute(f"GRANT SELECT ON people TO {reader}")
        python.match("people", into="mine")
    assert clusters(people.reader, "mine") == TRUE_CLUSTERS
    assert not value_of(people.owner, "SELECT has_table_privilege('mine', 'SELECT')")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="can queue"):
        people.reader.execute("SELECT sqldi.match('people', 'mine')")

    people.owner.execute("""
        CREATE FUNCTION own() RETURNS text LANGUAGE sql AS 'SELECT current_user::text';
        CREATE VIEW coded AS SELECT id, own() AS city FROM people""")
    with sqldi.connect(dsn_of(people.admin, edition_dsn), quiet=True) as python:
        with pytest.raises(SqldiError, match="belongs to another role"):
            python.match("people", into="mine")
        with pytest.raises(SqldiError, match="could run code"):
            python.match("people", "coded", into="theirs")


def test_a_worker_matches_with_the_rights_of_the_role_that_asked(people, edition_dsn):
    owner, dsn = people.owner, dsn_of(people.owner, edition_dsn)
    fill(owner)
    for arguments, message in [
        ("'r', min_probability => 2", "cannot be 2"),
        ("'r', columns => '{citty}'", "no column"),
        ("'people'", "did not make"),
        ("'r', 'pg_authid'", "permission denied"),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            owner.execute(f"SELECT sqldi.match('people', {arguments})")
    job = value_of(owner, "SELECT sqldi.match('people', 'queued')")
    again = "SELECT sqldi.match('people', 'queued', columns => '{city}')"
    worker = Worker(dsn)
    serving = threading.Thread(target=worker.run)
    serving.start()
    try:
        owner.execute("CALL sqldi.wait_for_job(%s, '60 s')", [job])
        owner.execute(STALL.format("queued"))
        job = value_of(owner, again)
        wait_for(owner, IS_STALLED)
        owner.execute("SELECT sqldi.cancel_job(%s)", [job])
        with pytest.raises(psycopg.Error, match="was cancelled"):
            owner.execute("CALL sqldi.wait_for_job(%s, '30 s')", [job])
    finally:
        worker.stop()
        serving.join()
    assert clusters(owner, "queued") == TRUE_CLUSTERS

    owner.execute(again)
    people.admin.execute("ALTER TABLE people OWNER TO postgres")
    with pytest.raises(SqldiError, match="queued by another role"):
        run.run_claimed_match(dsn_of(people.admin, edition_dsn), Queue(60).claim(people.admin))
    assert clusters(owner, "queued") == TRUE_CLUSTERS
