"""Long work through the REST API."""

import signal

import psycopg
import pytest

from support.cli import run_cli
from support.models import create_orders, value_of
from support.waiting import wait_for
from support.web import body_of, cells_of, refusal_of, serving

WAITING = (
    "SELECT FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()"
)
# Reading it waits for as long as the test holds the lock.
HELD = """
CREATE VIEW held AS SELECT * FROM orders WHERE pg_advisory_xact_lock_shared(7) IS NOT NULL
"""


@pytest.fixture(scope="module")
def admin(address):
    with psycopg.connect(address, autocommit=True) as connection:
        create_orders(connection, address)
        connection.execute(HELD)
        yield connection


def test_an_ambiguous_file_is_settled_without_sending_it_again(site, admin):
    file = body_of(site.post("files?name=My Days.csv", content="Day,N\n01/02/2024,1\n03/04/2024,2"))
    failed = site.follow(site.post(f"files/{file['id']}/load", json={}))
    assert "“date order: dmy”" in failed["hint"]
    assert "/" not in failed["message"].partition("01/")[0]
    done = site.finish(f"files/{file['id']}/load", date_order="dmy")
    assert done["headline"] == "Loaded 2 rows into my_days."
    assert value_of(admin, "SELECT min(day)::text FROM my_days") == "2024-02-01"


def test_versions_from_training_to_rollback_and_export(site, admin, address, tmp_path):
    columns = {c["name"]: c for c in site.read("objects/orders/profile")["columns"]}
    assert (columns["id"]["discriminator"], columns["note"]["kind"]) == (1, "ignored")
    site.finish("objects/orders/train", ignore=["broker"], predict=["kind"], deploy=False)
    assert site.read("objects/orders")["state"]["version"] == 1
    (judged,) = site.read("objects/orders/evaluation", version=2)["predictions"]
    assert judged["column"] == "kind"
    body_of(site.post("objects/orders/versions/2/deploy"))
    trained = {c["name"]: c["is_predicted"] for c in site.read("objects/orders")["trained_columns"]}
    assert trained == {"id": False, "vendor": False, "kind": True, "code": False, "amount": False}
    assert sum(cells_of(site.read("objects/orders/buckets"), "rows")) == 400

    admin.execute("UPDATE orders SET amount = amount + 1; SELECT pg_stat_force_next_flush()")
    wait_for(
        admin, "(SELECT status = 'stale' FROM sqldi.objects WHERE object = 'orders'::regclass)"
    )
    assert site.read("objects", search="ORD")[0]["status"] == "stale"
    assert "Version 3" in site.finish("objects/orders/refresh")["headline"]
    body_of(site.post("objects/orders/versions/2/deploy"))
    assert [v["version"] for v in site.read("objects/orders/versions") if v["deployed"]] == [2]

    (file := tmp_path / "model").write_bytes(site.get("objects/orders/export").content)
    admin.execute("CREATE TABLE copied AS TABLE orders")
    imported = run_cli("import", "copied", file, "--dsn", address)
    assert imported.returncode == 0, imported.stderr


def test_bad_options_are_refused_before_a_task_starts(site):
    before = site.read("tasks")
    assert "dimensions" in refusal_of(site.post("objects/orders/train", json={"dimensions": 0}))
    assert "master" in refusal_of(site.post("objects/orders/train", json={"master": "a"}), 422)
    as_json = {"Content-Type": "application/json"}
    for body in (r'{"key": ["\ud800"]}', r'{"weights": {"\ud800": 2}}', r'{"\ud800": 1}'):
        refusal_of(site.post("objects/orders/train", content=body, headers=as_json), 422)
    assert site.read("tasks") == before


@pytest.mark.parametrize("ending", ["cancel", signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_training_that_is_ended_leaves_nothing(site, admin, address, tmp_path_factory, ending):
    files = tmp_path_factory.mktemp("ui")
    admin.execute("SELECT pg_advisory_lock(7)")
    try:
        if ending == "cancel":
            started = site.post("objects/held/train", json={})
            wait_for(admin, f"EXISTS ({WAITING})")
            body_of(site.post(f"tasks/{body_of(started)['id']}/cancel"))
            assert site.follow(started)["state"] == "cancelled"
        else:
            with serving(address, env={"TMPDIR": files}) as other:
                body_of(other.post("objects/held/train", json={}))
                wait_for(admin, f"EXISTS ({WAITING})")
                other.process.send_signal(ending)
                other.process.wait(60)
            assert ending == signal.SIGKILL or not list(files.glob("sqldi-ui-*"))
        wait_for(admin, f"NOT EXISTS ({WAITING})")
    finally:
        admin.execute("SELECT pg_advisory_unlock(7)")
    assert not value_of(admin, "SELECT sqldi._has_model('held')")
