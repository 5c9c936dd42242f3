"""A streaming standby, and pg_upgrade."""

import shutil

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sqldi.errors import SqldiError
from sqldi.server.layout import ServerPaths
from support.all_views import history_of, read_every_view, record_history
from support.answers import catalog_of, retrain, scores_of
from support.editions import EDITIONS, connect, create_edition_database
from support.models import create_orders, refusal_of, value_of
from support.perf import flush_statistics
from support.servers import POSTGRES_MAJOR, temporary_server
from support.standbys import run_as_server, standby_of, work_directory
from support.waiting import wait_for


def socket_of(server):
    return conninfo_to_dict(server.dsn())["host"]


def test_a_standby_answers_and_follows_a_deploy(edition_server, trained_db, trained_dsn):
    def await_replay():
        position = value_of(trained_db, "SELECT pg_current_wal_flush_lsn()")
        wait_for(standby, "pg_last_wal_replay_lsn() >= %s", [position])

    with standby_of(edition_server) as host:
        standby_dsn = make_conninfo(trained_dsn, host=host)
        with connect(standby_dsn) as standby:
            first = scores_of(standby)
            assert first == scores_of(trained_db)
            retrain(trained_dsn, 8)
            await_replay()
            assert scores_of(standby) == scores_of(trained_db) != first
            assert catalog_of(standby) == catalog_of(trained_db)

            trained_db.execute("SELECT sqldi.deploy('orders', 1)")
            await_replay()
            assert scores_of(standby) == first
            with pytest.raises(SqldiError, match="primary"):
                retrain(standby_dsn, 8)

            trained_db.execute("SELECT sqldi.disable_ai_query('orders')")
            await_replay()
            query = "SELECT sqldi.most_similar('orders', 'vendor', 'v1')"
            assert refusal_of(standby, query).sqlstate == "55000"


def pg_upgrade(old, new):
    old_data, new_data = (ServerPaths(server.home, server.major).data for server in (old, new))
    with connect(new.dsn("postgres")) as admin:
        admin.execute("DROP DATABASE sqldi")
    old.stop()
    new.stop()
    # pg_upgrade needs the same checksum setting in both, and before 18 the default was off.
    run_as_server(new.bin_dir / "pg_checksums", "--disable", "--no-sync", new_data)
    with work_directory() as work:
        run_as_server(
            shutil.which("env"),
            f"--chdir={work}",
            new.bin_dir / "pg_upgrade",
            f"--old-bindir={old.bin_dir}",
            f"--old-datadir={old_data}",
            f"--new-datadir={new_data}",
            "--username=postgres",
            "--no-sync",
        )
    new.start()


def test_pg_upgrade_to_18_keeps_both_editions_and_the_performance_history():
    with temporary_server(min(POSTGRES_MAJOR, 17)) as old, temporary_server(18) as new:
        dsns = [create_edition_database(old, edition, edition) for edition in EDITIONS]
        before = []
        for dsn in dsns:
            with connect(dsn) as db:
                create_orders(db, dsn)
                db.execute("SELECT sqldi.share('orders', 'pg_monitor')")
                before.append((catalog_of(db), scores_of(db)))
        with connect(old.dsn()) as db:
            record_history(db, old.dsn())
            history, views = history_of(db), read_every_view(db)

        pg_upgrade(old, new)

        with connect(new.dsn()) as db:
            assert history_of(db) == history
            db.execute("ALTER EXTENSION pg_stat_statements UPDATE")
            db.execute("SELECT sqldi_perf.sample_activity(), sqldi_perf.take_snapshot()")
            db.execute("TABLE payroll")
            flush_statistics(db)
            upgraded = read_every_view(db)
        assert upgraded.keys() == views.keys()
        # No interval spans the upgrade.
        assert upgraded["throughput"] == views["throughput"] != []
        # Only PostgreSQL 18 counts this, and the views were created on an older version.
        assert any(row.pages_per_read for row in upgraded["io_latency"])

        for old_dsn, expected in zip(dsns, before, strict=True):
            dsn = make_conninfo(old_dsn, host=socket_of(new))
            with connect(dsn) as db:
                assert (catalog_of(db), scores_of(db)) == expected
                assert retrain(dsn, 8).version == 2
                assert scores_of(db) != expected[1]
                assert value_of(db, "SELECT shared_with FROM sqldi.objects") == ["pg_monitor"]
