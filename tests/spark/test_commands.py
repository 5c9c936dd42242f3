"""The real command as the driver of a cluster of its own."""

import json
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from support.cli import SQLDI, assert_refused, cli_environment
from support.models import column_of, train_quickly
from support.servers import REPOSITORY
from support.spark import LOOPBACK, MASTER
from support.training import CREATE_PURCHASES, assert_vendor_groups_separate, catalog_state
from support.waiting import wait_for

pytestmark = pytest.mark.spark

PASSWORD = "only-for-the-database"
NO_TRAINER = """NOT EXISTS (SELECT FROM pg_stat_activity
                            WHERE datname = current_database() AND application_name = 'sqldi')"""


def test_a_lost_driver_leaves_the_old_model_and_no_password(db, dsn, tmp_path):
    import pyspark

    db.execute(CREATE_PURCHASES)
    train_quickly(dsn, "purchases")
    # The event log holds all that the UI shows, the configuration included.
    (tmp_path / "spark-defaults.conf").write_text(
        f"spark.log.level INFO\nspark.eventLog.enabled true\nspark.eventLog.dir {tmp_path}\n"
        f"spark.eventLog.compress false\nspark.local.dir {tmp_path}\n"
    )
    (tmp_path / "log4j2.properties").write_text(
        "rootLogger = INFO, all\nappender.all.type = File\n"
        f"appender.all.name = all\nappender.all.fileName = {tmp_path}/spark.log\n"
    )
    command = [*SQLDI, "train", "purchases", "--epochs=0", "--engine=spark", f"--master={MASTER}"]
    with psycopg.connect(dsn) as blocker, (tmp_path / "driver.log").open("w") as log:
        # Stops the run after its executors have committed their keys.
        blocker.execute("SELECT FROM sqldi._objects FOR NO KEY UPDATE")
        with subprocess.Popen(
            [*command, "--dsn", make_conninfo(dsn, password=PASSWORD)],
            env=cli_environment(LOOPBACK | {"SPARK_CONF_DIR": tmp_path}),
            stderr=log,
        ) as driver:
            try:
                wait_for(db, "EXISTS (SELECT FROM pg_locks WHERE NOT granted)", seconds=300)
                logs = [*tmp_path.glob("*.log"), *tmp_path.glob("eventlog*/events*")]
                logs += max(Path(*pyspark.__path__, "work").iterdir()).glob("*/std*")
                written = [path.read_bytes() for path in logs]
            finally:
                driver.kill()

    for expected in (b"SparkListenerEnvironmentUpdate", b"Starting task", b"Running task"):
        assert any(expected in content for content in written)
    assert not any(PASSWORD.encode() in content for content in written)
    wait_for(db, NO_TRAINER)
    assert len(catalog_state(db)["tables"]) == 2
    assert_vendor_groups_separate(db)
    train_quickly(dsn, "purchases")
    assert column_of(db, "SELECT version FROM sqldi._models ORDER BY 1") == [1, 2]
    assert len(catalog_state(db)["tables"]) == 2


def test_it_says_when_java_is_missing(db, dsn, run_cli, tmp_path):
    db.execute(CREATE_PURCHASES)
    result = run_cli(
        "train", "purchases", "--engine=spark", "--dsn", dsn, env={"JAVA_HOME": tmp_path}
    )
    assert_refused(result, "needs Java", "apt install")


def test_the_quality_floors_hold_on_flights(tmp_path):
    tasks = [f"--task={task}" for task in ("aircraft", "carrier", "routes", "geography")]
    options = ["--contender=sqldi", f"--spark={MASTER}", "--json", tmp_path / "quality.json"]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.quality", *tasks, *options],
        cwd=REPOSITORY,
        env=cli_environment(LOOPBACK),
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stderr
    results = json.loads((tmp_path / "quality.json").read_text())["tasks"]
    assert [result["holds"] for result in results.values()] == [True] * 4
