"""What the shared cache takes from the server and from /dev/shm, and that it gives it back."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest

from support.backends import allocated_bytes, shared_files
from support.databases import fresh_database
from support.models import column_of, refusal_of, train_quickly, value_of
from support.servers import temporary_server

NEIGHBORS = "SELECT * FROM sqldi.most_similar('items', 'id', 'i1')"
EMPTY_CACHE = "SET sqldi.cache_size = 0; TABLE sqldi.cache; RESET sqldi.cache_size"


@contextmanager
def items_on(server):
    with fresh_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as db:
        db.execute("""CREATE TABLE items AS SELECT 'i' || i AS id, i % 70 AS x, i % 90 AS y
                      FROM generate_series(1, 1000) AS i""")
        # Vectors this long are kept in a TOAST table, and the column takes 3 MB of the cache.
        train_quickly(dsn, "items", key="id", categorical=("x", "y"), dimensions=600)
        db.execute(EMPTY_CACHE)
        yield dsn, db


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def uncached_neighbors(db):
    with db.transaction(force_rollback=True):
        db.execute("SET sqldi.cache_size = 0")
        return db.execute(NEIGHBORS).fetchall()


def cached(db):
    return column_of(db, "SELECT column_name FROM sqldi.cache")


def test_idle_connections_leave_the_slots_to_parallel_queries():
    columns = [f"c{number}" for number in range(130)]
    cells = ", ".join(f"hashint4(i * 130 + {n}) & 3 AS {name}" for n, name in enumerate(columns))
    with (
        temporary_server(settings={"max_connections": "12"}) as server,
        fresh_database(server) as dsn,
        ExitStack() as stack,
    ):
        other, *idle = (
            stack.enter_context(psycopg.connect(dsn, autocommit=True)) for _ in range(7)
        )
        other.execute(f"CREATE TABLE wide AS SELECT {cells} FROM generate_series(1, 100) AS i")
        train_quickly(dsn, "wide", categorical=tuple(columns), dimensions=16)
        answers = [
            [
                db.execute("SELECT * FROM sqldi.most_similar('wide', %s, '1')", [name]).fetchall()
                for name in columns
            ]
            for db in idle
        ]
        assert all(answers[0])
        assert all(answer == answers[0] for answer in answers)

        other.execute("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0")
        other.execute("SET parallel_tuple_cost = 0")
        query = "SELECT count(*) FROM wide a JOIN wide b USING (c1, c2)"
        assert "Workers Launched: 2" in "".join(column_of(other, f"EXPLAIN ANALYZE {query}"))
        assert len(cached(other)) == 128
        # The server's own segments are among these: its list of slots, and its statistics.
        assert len(set().union(*map(shared_files, idle))) <= 6

        before = allocated_bytes(idle[0])
        size = value_of(other, "SELECT sum(size_bytes) FROM sqldi.cache")
        other.execute(EMPTY_CACHE)
        assert before - allocated_bytes(idle[0]) >= size


@pytest.mark.parametrize("ending", ["pg_cancel_backend", "pg_terminate_backend"])
def test_a_load_that_is_ended_midway_gives_its_memory_back_at_once(server, ending):
    with (
        items_on(server) as (dsn, db),
        psycopg.connect(dsn, autocommit=True) as loader,
        ThreadPoolExecutor(1) as pool,
    ):
        expected, before = uncached_neighbors(db), allocated_bytes(db)
        pid = loader.info.backend_pid
        toast = value_of(
            db,
            """SELECT reltoastrelid::regclass::text
               FROM pg_class JOIN sqldi.models ON oid = vector_table""",
        )
        # The 256th look-up loads the column. It gets its memory, and then waits for a vector.
        loader.execute("BEGIN; DECLARE scores CURSOR FOR SELECT ai_commonality(id) FROM items")
        loader.execute("MOVE 255 FROM scores")
        with db.transaction(force_rollback=True):
            db.execute(f"REINDEX TABLE {toast}")
            refusal = pool.submit(refusal_of, loader, "FETCH scores")
            wait_until(lambda: value_of(db, "SELECT pg_blocking_pids(%s)", [pid]))
            during = allocated_bytes(db)
            db.execute(f"SELECT {ending}({pid})")
            assert refusal.result().sqlstate in ("57014", "57P01")
        loader.close()
        assert during > before + 2**21
        wait_until(lambda: allocated_bytes(db) < before + 2**20)
        assert db.execute(NEIGHBORS).fetchall() == expected
        assert cached(db) == ["id"]


def test_a_model_that_is_dropped_while_in_use_goes_afterwards(server):
    with items_on(server) as (dsn, db), psycopg.connect(dsn) as reader:
        before = allocated_bytes(db)
        expected = column_of(db, "SELECT ai_commonality(id) FROM items")
        with reader.cursor("slow") as cursor:
            first = cursor.execute("SELECT ai_commonality(id) FROM items").fetchmany(500)
            with db.transaction(force_rollback=True):
                db.execute("DELETE FROM sqldi._models")
            assert [score for (score,) in first + cursor.fetchall()] == expected
        assert not cached(db)
        assert allocated_bytes(db) < before + 2**20


@pytest.mark.parametrize(
    ("settings", "columns"),
    [
        ({"dynamic_shared_memory_type": "mmap"}, ["id"]),
        ({"dynamic_shared_memory_type": "sysv"}, []),
    ],
)
def test_other_kinds_of_dynamic_shared_memory(settings, columns):
    with temporary_server(settings=settings) as server, items_on(server) as (_, db):
        expected = uncached_neighbors(db)
        assert db.execute(NEIGHBORS).fetchall() == expected
        hints = []
        db.add_notice_handler(lambda notice: hints.append(notice.message_hint))
        assert cached(db) == columns
        assert any("dynamic_shared_memory_type" in hint for hint in hints) == (not columns)


def test_nothing_outlasts_a_crash_or_a_shutdown():
    with temporary_server() as server:
        with items_on(server) as (_, db):
            db.execute(NEIGHBORS)
            files = shared_files(db)
        with psycopg.connect(server.dsn(), autocommit=True) as db:
            os.kill(db.info.backend_pid, signal.SIGKILL)
            wait_until(lambda: not any(file.exists() for file in files))
        wait_until(
            lambda: subprocess.call([server.bin_dir / "pg_isready", "-qd", server.dsn()]) == 0
        )
        with items_on(server) as (_, db):
            db.execute(NEIGHBORS)
            assert cached(db) == ["id"]
            files = shared_files(db)
    assert not any(file.exists() for file in files)


def test_a_small_dev_shm(request):
    """Runs itself again with a /dev/shm of its own, which it can fill without harm to others."""
    if "SQLDI_TEST_OWN_SHM" not in os.environ:
        script = 'mount -t tmpfs -o size=48m tmpfs /dev/shm && exec "$@"'
        apart = ["unshare", "--mount", "--propagation=private", "sh", "-c", script, "sh"]
        if subprocess.run([*apart, "true"], capture_output=True, check=False).returncode:
            pytest.skip("Mounting takes root")
        test = f"{__file__}::{request.node.name}"
        environment = os.environ | {"SQLDI_TEST_OWN_SHM": "1"}
        subprocess.run([*apart, sys.executable, "-m", "pytest", test], env=environment, check=True)
        return

    def free_bytes():
        space = os.statvfs("/dev/shm")
        return space.f_bavail * space.f_frsize

    with temporary_server() as server, items_on(server) as (_, db):
        expected, filler = uncached_neighbors(db), Path("/dev/shm/filler")
        for megabytes_left, columns in ((0, []), (33, []), (37, ["id"])):
            filler.write_bytes(bytes(free_bytes() - megabytes_left * 2**20))
            assert db.execute(NEIGHBORS).fetchall() == expected
            assert cached(db) == columns
            db.execute(EMPTY_CACHE)
            assert free_bytes() == megabytes_left * 2**20
            filler.unlink()
