"""SELECT on a view or a parent table opens its model only if it shows all that the model holds."""

import psycopg
import pytest

from sqldi.engines.run import refresh
from sqldi.pg.session import has_native_functions
from support.editions import as_role, as_superuser, connect, owned_database
from support.models import column_of, refusal_of, train_quickly, value_of
from support.programs import run_program

TABLES = """
CREATE TABLE base AS
SELECT 'v' || i % 20 AS vendor, 'k' || i % 4 AS kind, i AS amount,
       TIMESTAMPTZ '2024-01-01' + i * INTERVAL '1 day' AS paid
FROM generate_series(1, 100) AS i;
CREATE TABLE allowed AS SELECT DISTINCT vendor, current_user::text AS who FROM base;
CREATE FUNCTION passes(text) RETURNS boolean IMMUTABLE RETURN true;
CREATE OPERATOR ## (FUNCTION = passes, RIGHTARG = text);
CREATE DOMAIN checked AS text CHECK (passes(VALUE));
CREATE TYPE sort AS ENUM ('k0', 'k1', 'k2', 'k3');
CREATE TABLE parted (LIKE base) PARTITION BY LIST (kind);
CREATE TABLE first PARTITION OF parted FOR VALUES IN ('k0');
CREATE TABLE others PARTITION OF parted DEFAULT;
INSERT INTO parted TABLE base
"""
VENDORS = "SELECT count(*) FROM sqldi.embeddings('{}', 'vendor')"
PLAIN = "SELECT vendor, kind FROM base"


@pytest.fixture
def trained(people):
    """Train `shown`, a view over the view `under`, which the reader may select from."""
    people.owner.execute(TABLES)

    def create_and_train(query, options=""):
        people.owner.execute(f"""
            DROP VIEW IF EXISTS under CASCADE;
            CREATE VIEW under {options} AS {query}; CREATE VIEW shown AS TABLE under;
            GRANT SELECT ON shown TO PUBLIC""")
        train_quickly(people.owner.info.dsn, "shown", categorical=["vendor", "kind"], dimensions=4)

    return create_and_train


def assert_open(db, table="shown"):
    assert value_of(db, VENDORS.format(table)) == 20


def assert_closed(people, reason, table="shown"):
    db = people.reader
    routes = [VENDORS.format(table), f"SELECT sqldi.most_similar('{table}', 'vendor', 'v1')"]
    if has_native_functions(db):
        routes.append(f"SELECT sqldi._commonality('{table}', '{{vendor}}', 'v1')")
    for route in routes:
        refusal = refusal_of(db, route)
        assert refusal.sqlstate == "42501"
        assert "ownership or a share" in refusal.message_primary
        assert reason in refusal.message_detail
        assert "sqldi.share" in refusal.message_hint
    assert column_of(db, "SELECT object FROM sqldi.columns") == []
    guard = value_of(
        people.owner, "SELECT sqldi._view_of(vector_table) FROM sqldi.models WHERE deployed"
    )
    assert refusal_of(db, f"TABLE {guard}").sqlstate == "42501"
    assert_open(people.owner, table)


def test_a_view_that_is_the_same_for_all_is_open(people, trained):
    for query in [
        "SELECT vendor, upper(kind) || amount % 2 AS kind, amount / 2.0 AS half FROM base",
        (
            "SELECT vendor, to_char(paid, 'Mon') AS kind, extract(year FROM paid) FROM base "
            "WHERE paid::date > '2000-01-01' AND amount::text::int IN (SELECT amount FROM base)"
        ),
        (
            "WITH b AS (TABLE base) SELECT vendor, kind, sum(amount), rank() OVER (ORDER BY kind) "
            "FROM b JOIN allowed USING (vendor) GROUP BY 1, 2"
        ),
        (
            "SELECT vendor, CASE WHEN amount > 5 THEN kind END AS kind FROM parted "
            "UNION ALL VALUES ('v1', 'k1')"
        ),
        (
            "SELECT vendor, jsonb_build_object('k', to_jsonb(kind)) ->> 'k' AS kind, "
            "json_agg(quote_literal(amount)) FROM base WHERE (amount, kind) > (0, '') "
            "AND vendor IS NOT JSON GROUP BY 1, 2"
        ),
        (
            "SELECT vendor, kind, format('{%s}', kind)::sort[], enum_range(kind::sort) "
            "FROM base, generate_series(paid, date_add(paid, amount::text::interval), '1 day')"
        ),
    ]:
        trained(query)
        assert_open(people.reader)


def test_a_view_that_may_differ_takes_a_share(people, trained):
    for query, reason in [
        (f"{PLAIN} WHERE current_user <> 'guest'", "current role"),
        ("SELECT CASE WHEN user <> '' THEN vendor END AS vendor, kind FROM base", "current role"),
        (f"{PLAIN} WHERE current_setting('app.tenant', true) IS NULL", "calls current_setting"),
        (f"{PLAIN} JOIN allowed USING (vendor) WHERE who = session_user", "current role"),
        (f"{PLAIN} WHERE has_table_privilege('base', 'SELECT')", "calls"),
        (f"{PLAIN} WHERE passes(vendor)", "calls public.passes"),
        (f"{PLAIN} WHERE ## vendor", "calls public.passes"),
        (f"{PLAIN} WHERE paid < now()", "calls now"),
        (f"{PLAIN} WHERE paid < 'today'::text::date", "casts text to date"),
        (f"{PLAIN} WHERE '{{a}}'::text::checked[] IS NOT NULL", "casts text to public.checked[]"),
        (f"{PLAIN} WHERE '{{}}'::text::daterange[] IS NOT NULL", "casts text to daterange[]"),
        (f"{PLAIN} WHERE to_json(kind::sort) IS NOT NULL", "makes JSON"),
        (f"{PLAIN} GROUP BY 1, 2 HAVING jsonb_object_agg(1, kind::sort) ? '1'", "makes JSON"),
        (f"{PLAIN} WHERE EXISTS (SELECT FROM pg_class)", "system catalog"),
        (f"{PLAIN} WHERE EXISTS (SELECT FROM information_schema.enabled_roles)", "enabled_roles"),
        ("SELECT vendor::checked, kind FROM base", "cannot check"),
        (f"{PLAIN} TABLESAMPLE BERNOULLI (100)", "cannot check"),
    ]:
        trained(query)
        assert_closed(people, reason)
    people.owner.execute("SELECT sqldi.share('shown', %s)", [people.reader.info.user])
    assert_open(people.reader)


def test_a_later_change_closes_it(people, trained):
    owner = people.owner.info.user
    for change, undo, reason in [
        (
            "ALTER TABLE base ENABLE ROW LEVEL SECURITY",
            "ALTER TABLE base DISABLE ROW LEVEL SECURITY",
            "base has row security",
        ),
        (
            f"CREATE OR REPLACE VIEW under AS {PLAIN} WHERE amount % 2 = 0",
            f"CREATE OR REPLACE VIEW under AS {PLAIN}",
            "has been changed",
        ),
        (
            "CREATE OR REPLACE VIEW shown AS SELECT vendor, kind FROM under WHERE vendor < 'v2'",
            "CREATE OR REPLACE VIEW shown AS SELECT vendor, kind FROM under",
            "has been changed",
        ),
        (
            f"REVOKE SELECT ON base FROM {owner}",
            f"GRANT SELECT ON base TO {owner}",
            f"{owner} may not read public.base",
        ),
        (
            "ALTER VIEW under SET (security_invoker)",
            "GRANT SELECT (vendor, kind) ON base TO PUBLIC",
            f"{people.reader.info.user} may not read public.base",
        ),
    ]:
        trained(PLAIN)
        people.owner.execute(f"{change}; SELECT sqldi.follow_ddl()")
        assert_closed(people, reason)
        people.owner.execute(undo)
        assert_open(people.reader)


def test_a_refresh_opens_a_narrowed_view_again(people, trained):
    trained(PLAIN)
    people.owner.execute(f"CREATE OR REPLACE VIEW under AS {PLAIN} WHERE amount % 2 = 0")
    refresh(people.owner.info.dsn, "shown")
    assert value_of(people.reader, VENDORS.format("shown")) == 10
    people.owner.execute("SELECT sqldi.deploy('shown', 1)")
    assert_closed(people, "has been changed")


def test_a_function_that_the_reader_may_not_call_closes_it(people, trained):
    trained("SELECT vendor, md5(kind) AS kind FROM base")
    people.admin.execute("REVOKE EXECUTE ON FUNCTION md5(text) FROM PUBLIC")
    assert refusal_of(people.reader, "TABLE shown").sqlstate == "42501"
    assert_closed(people, "may not call")


@pytest.mark.parametrize("table", ["parted", "shown", "base"])
def test_a_detached_child_takes_its_values_along(people, trained, table):
    detach = "ALTER TABLE parted DETACH PARTITION first"
    if table == "shown":
        trained("SELECT vendor, kind FROM parted")
    else:
        if table == "base":
            people.owner.execute(f"{detach}; ALTER TABLE first INHERIT base")
            detach = "ALTER TABLE first NO INHERIT base"
        train_quickly(people.owner.info.dsn, table, categorical=["vendor"], dimensions=4)
    people.owner.execute(f"GRANT SELECT ON {table} TO PUBLIC")
    assert_open(people.reader, table)

    people.owner.execute(f"{detach}; ALTER TABLE first RENAME TO old; SELECT sqldi.follow_ddl()")
    assert_closed(people, "public.old has been detached", table)
    people.owner.execute("GRANT SELECT ON old TO PUBLIC")
    assert_open(people.reader, table)
    people.owner.execute("DROP TABLE old")
    assert_open(people.reader, table)


def test_a_partition_that_is_half_detached_takes_its_values_along(people):
    people.owner.execute(f"{TABLES}; DROP TABLE others; GRANT SELECT ON parted TO PUBLIC")
    train_quickly(people.owner.info.dsn, "parted", categorical=["vendor"], dimensions=4)
    with people.reader.transaction():
        people.reader.execute("TABLE parted")
        people.owner.execute("SET lock_timeout = '200ms'")
        refusal_of(people.owner, "ALTER TABLE parted DETACH PARTITION first CONCURRENTLY")
    assert value_of(people.reader, "SELECT count(*) FROM parted") == 0
    assert "detached" in refusal_of(people.reader, VENDORS.format("parted")).message_detail


def test_the_readers_encoding_changes_nothing(people, trained):
    trained('SELECT vendor, kind, amount AS "größe", paid AS "日付" FROM base')
    people.reader.execute("SET client_encoding = LATIN1")
    assert_open(people.reader)


def test_renames_and_a_restore_change_nothing(people, trained, edition_server):
    trained("SELECT vendor, kind FROM parted WHERE paid > '2020-01-01 00:00+01'")
    train_quickly(people.owner.info.dsn, "parted", categorical=["vendor"], dimensions=4)
    people.owner.execute("""
        GRANT SELECT ON parted TO PUBLIC; ALTER TABLE parted RENAME paid TO settled;
        ALTER VIEW under RENAME TO below; ALTER TABLE first RENAME TO one""")
    assert_open(people.reader)
    if not has_native_functions(people.owner):
        people.owner.execute("SELECT sqldi.follow_ddl()")

    script = run_program(edition_server, "pg_dump", people.admin.info.dsn)
    with owned_database(edition_server) as copy:
        admin_dsn = as_superuser(edition_server, copy)
        run_program(edition_server, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", admin_dsn, input=script)
        with connect(as_role(copy, people.reader.info.user)) as reader, connect(admin_dsn) as admin:
            reader.execute("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German")
            for table in ("shown", "parted"):
                assert_open(reader, table)
            admin.execute("ALTER TABLE parted DETACH PARTITION one")
            for table in ("shown", "parted"):
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    assert_open(reader, table)
