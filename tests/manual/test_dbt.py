"""Models outlast the real dbt-postgres, and the commands of docs/pipelines.md refresh them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.cli import cli_environment
from support.models import ORDERS, ORDERS_KINDS, column_of, train_quickly
from support.pages import code_blocks
from support.servers import REPOSITORY
from support.training import similarity

pytestmark = pytest.mark.dbt

MODELS = {
    "orders": ("table", "public.raw"),
    "viewed": ("view", "public.raw"),
    "appended": ("incremental", "public.raw"),
    "stacked": ("view", "{{ ref('orders') }}"),
}


def write_project(folder, info):
    target = {"type": "postgres", "host": info.host, "port": info.port, "user": info.user}
    target |= {"password": "", "dbname": info.dbname, "schema": "public", "threads": 2}
    profiles = {"shop": {"target": "test", "outputs": {"test": target}}}
    (folder / "profiles.yml").write_text(yaml.safe_dump(profiles))
    (folder / "dbt_project.yml").write_text("name: shop\nprofile: shop\n")
    (folder / "models").mkdir()
    for name, (kind, source) in MODELS.items():
        model = f"{{{{ config(materialized='{kind}') }}}} SELECT * FROM {source}"
        (folder / "models" / f"{name}.sql").write_text(model)


def test_models_outlast_a_run(edition_db, edition_dsn, edition, tmp_path):
    db = edition_db
    folders = [Path(sys.executable).parent, REPOSITORY / "build/dbt/bin", os.environ["PATH"]]
    environment = cli_environment(
        {
            "SQLDI_DSN": edition_dsn,
            "PATH": os.pathsep.join(map(str, folders)),
            "DBT_PROFILES_DIR": str(tmp_path),
            "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
            "DBT_VERSION_CHECK": "false",
        }
    )

    def run(script):
        subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, check=True)

    def scores():
        names = column_of(db, "SELECT object::text FROM sqldi.objects")
        return {name: similarity(db, name, "vendor", "v1", "v2") for name in names}

    def identities():
        return set(column_of(db, "SELECT unnest(%s::text[])::regclass::oid", [list(MODELS)]))

    write_project(tmp_path, db.info)
    db.execute(f"{ORDERS}; ALTER TABLE orders RENAME TO raw")
    run("dbt run")
    for name in MODELS:
        train_quickly(edition_dsn, name, **ORDERS_KINDS)
    expected, before = scores(), identities()
    assert expected.keys() == MODELS.keys()

    page = REPOSITORY / "docs" / "pipelines.md"
    (script,) = (block for block in code_blocks(page, "sh") if block.startswith("dbt"))
    run(script)

    assert not identities() & before
    # dbt drops this view with its table, and creates it in a later transaction.
    if edition == "native":
        del expected["stacked"]
    assert scores() == pytest.approx(expected, abs=1e-5)
    statuses = dict(db.execute("SELECT object::text, status FROM sqldi.objects").fetchall())
    assert statuses == dict.fromkeys(expected, "stale") | {"orders": "ok"}
    newest = "SELECT object::text, refreshed_from, options -> 'ignore' FROM sqldi._models"
    assert db.execute(f"{newest} WHERE version = 2").fetchall() == [("orders", 1, ["note"])]
