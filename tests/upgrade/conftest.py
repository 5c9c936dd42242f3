"""A server on which 0.1.0 stored its data, and which has since got this release's files."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from support.all_views import record_history
from support.editions import (
    EDITIONS,
    OWNER,
    as_superuser,
    connect,
    create_database,
    owned_database,
)
from support.first_release import install_new_files, old_server, restart_server, run_old_cli
from support.programs import run_program
from support.stored_by_first_release import (
    all_scores,
    stored_columns,
    stored_rows,
    train_with_old_release,
)


@dataclass
class Original:
    """What 0.1.0 said of one edition's database, and the files that it made of it."""

    scores_by_version: dict
    columns: dict
    rows: dict
    dump: Path
    exported: Path


def fill(server, edition, directory):
    dsn = create_database(server, f"old_{edition}", "template0")
    with connect(as_superuser(server, dsn)) as admin, connect(dsn) as db:
        admin.execute("CREATE EXTENSION vector; CREATE EXTENSION pg_stat_statements")
        if edition == "native":
            admin.execute("CREATE EXTENSION sqldi; CREATE EXTENSION sqldi_perf")
        else:
            admin.execute(f"GRANT pg_monitor TO {OWNER}")
            run_old_cli("install", "--sql-only", "--dsn", dsn)
        train_with_old_release(dsn, versions=3)
        scores = {}
        for version in (2, 3):
            db.execute("SELECT sqldi.deploy('orders', %s)", [version])
            scores[version] = all_scores(db)
        db.execute("SELECT sqldi.share('orders', 'reader'), sqldi.auto_refresh('orders', 0.5)")
        db.execute("SELECT sqldi.enable_ai_query('orders', epochs => 0, threads => 1)")
        record_history(admin, as_superuser(server, dsn))

        dump, exported = directory / f"{edition}.sql", directory / f"{edition}.sqldi"
        run_program(server, "pg_dump", "-f", dump, as_superuser(server, dsn))
        run_old_cli("export", "orders", exported, "--dsn", dsn)
        columns = stored_columns(admin)
        return Original(scores, columns, stored_rows(admin, columns), dump, exported)


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    with old_server() as server:
        with connect(server.dsn()) as admin:
            admin.execute("CREATE ROLE reader LOGIN; CREATE ROLE second_admin LOGIN SUPERUSER")
        directory = tmp_path_factory.mktemp("originals")
        originals = {edition: fill(server, edition, directory) for edition in EDITIONS}
        install_new_files(server)
        restart_server(server)
        yield server, originals


@pytest.fixture
def server(history):
    """It preloads the new library. No database of it has been upgraded."""
    return history[0]


@pytest.fixture
def original(history, edition):
    return history[1][edition]


@pytest.fixture
def dsn(server, edition):
    """A copy of 0.1.0's database, as its owner."""
    with owned_database(server, f"old_{edition}") as created:
        yield created


@pytest.fixture
def admin(server, dsn):
    with connect(as_superuser(server, dsn)) as connection:
        yield connection


@pytest.fixture
def upgrader(server, edition, dsn):
    """The DSN of the least role that can upgrade the edition."""
    return as_superuser(server, dsn) if edition == "native" else dsn
