"""Using a model takes SELECT on every trained column and no row security, on every route."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass

import psycopg
import pytest
from psycopg import sql
from psycopg.conninfo import make_conninfo

from sqldi.engines.run import refresh
from sqldi.errors import SqldiError
from sqldi.options import RunOptions
from sqldi.pg.relation import find_relation
from sqldi.pg.session import has_native_functions, training_session
from sqldi.store.exporting import export_model
from sqldi.store.importing import import_model
from sqldi.store.versions import deploy_version, drop_all_versions, drop_version, list_versions
from support.models import (
    ORDERS,
    ORDERS_KINDS,
    column_of,
    refusal_of,
    temporary_role,
    train_quickly,
    value_of,
)

TRAINED = "id, vendor, broker, kind, code, amount"
LISTINGS = ["objects", "models", "columns", "buckets", "_listed_models", "_readable_columns"]
PORTABLE_ROUTES = [
    "SELECT * FROM scored",
    "SELECT sqldi.similarity('orders', 'vendor', 'v1', 'v2')",
    "SELECT sqldi.semantic_cluster('orders', 'vendor', 'v1', 'v2')",
    "SELECT sqldi.analogy('orders', 'vendor', 'kind', 'v1', 'fuel', 'v12', 'food')",
    "SELECT sqldi.commonality('orders', 'vendor', 'v1')",
    "SELECT * FROM sqldi.most_similar('orders', 'vendor', 'v1')",
    "SELECT * FROM sqldi.embeddings('orders', 'vendor')",
    "SELECT sqldi._resolve('orders', 'amount')",
    "SELECT token FROM {vectors}_view",
    "SELECT count(*) FROM {vectors}_view WHERE column_id = 2 AND token_hash = 0",
]
# These read the rows too, so sharing does not open them.
EXPLANATIONS = [
    "SELECT * FROM sqldi.explain_similarity('orders', 'id', 'c1', 'c2')",
    "SELECT * FROM sqldi.explain_commonality('orders', 'id', 'c1')",
]
NATIVE_ROUTES = [
    "SELECT * FROM natively_scored",
    "SELECT * FROM natively_scored ORDER BY score DESC NULLS LAST LIMIT 1",
    "SELECT sqldi._similarity('orders', '{{vendor,vendor}}', 'v1', 'v2')",
]
RELATIONS = """
    SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace = 'sqldi'::regnamespace AND relkind::text = ANY (%s) ORDER BY 1
"""
DATABASE_OWNER = "SELECT datdba::regrole FROM pg_database WHERE datname = current_database()"
# Any UUID will do for the claim and the worker, so the model's stands for all three.
JOB_AND_WORKER = """
    INSERT INTO sqldi._owned_workers (worker_id, host, pid, version, lease_until)
    SELECT model_id, 'host', 1, '1', now() - interval '1 minute' FROM sqldi.models;
    UPDATE sqldi._owned_jobs
    SET state = 'running', lease_until = now(), claim = model_id, worker_id = model_id
    FROM sqldi.models
"""


@dataclass
class Scene:
    """`owner` has a trained `orders`; `reader` has a table `mine`. Neither is a superuser."""

    admin: psycopg.Connection
    owner: psycopg.Connection
    reader: psycopg.Connection
    is_native: bool
    vectors: str

    def catalog(self):
        tables = [*column_of(self.admin, RELATIONS, [["r"]]), self.vectors]
        return {t: column_of(self.admin, f"SELECT t::text FROM {t} t ORDER BY 1") for t in tables}


@pytest.fixture
def admin(edition_dsn):
    with psycopg.connect(edition_dsn, user="postgres", autocommit=True) as connection:
        yield connection


@pytest.fixture
def scene(admin, edition_dsn):
    with ExitStack() as stack:
        roles = [stack.enter_context(temporary_role(admin)) for _ in range(2)]
        admin.execute(f"GRANT CREATE ON SCHEMA public TO {', '.join(roles)}")
        owner, reader = (
            stack.enter_context(psycopg.connect(edition_dsn, user=role, autocommit=True))
            for role in roles
        )
        owner.execute(f"{ORDERS}; CREATE INDEX ON orders (vendor)")
        train_quickly(owner.info.dsn, "orders", **ORDERS_KINDS, dimensions=4, predict=["vendor"])
        owner.execute("""
            CREATE VIEW scored AS SELECT sqldi.commonality('orders', 'vendor', 'v1');
            GRANT SELECT ON scored TO PUBLIC""")
        if is_native := has_native_functions(admin):
            owner.execute("""
                CREATE VIEW natively_scored AS SELECT ai_commonality(vendor) AS score FROM orders;
                GRANT SELECT ON natively_scored TO PUBLIC;
                SELECT sqldi.most_similar('orders', 'vendor', 'v1')""")
        reader.execute("CREATE TABLE mine (x text); SET enable_seqscan = off")
        vectors = value_of(owner, "SELECT vector_table::text FROM sqldi.models")
        yield Scene(admin, owner, reader, is_native, vectors)


@pytest.fixture
def assert_access(scene, tmp_path):
    db, path = scene.reader, tmp_path / "model"
    routes = PORTABLE_ROUTES + EXPLANATIONS + NATIVE_ROUTES * scene.is_native
    orders = find_relation(db, "orders")

    def check(*, allowed, but=()):
        for route in routes:
            # Not by psycopg, which forgets its prepared statements after an error.
            name = f"route_{routes.index(route)}"
            with suppress(psycopg.errors.DuplicatePreparedStatement):
                db.execute(f"PREPARE {name} AS {route.format(vectors=scene.vectors)}")
            for query in (f"EXECUTE {name}", route.format(vectors=scene.vectors)):
                if allowed and route not in but:
                    assert value_of(db, query) is not None, route
                else:
                    assert refusal_of(db, query).sqlstate == "42501", route
        for view in LISTINGS + ["cache"] * scene.is_native:
            assert value_of(db, f"SELECT EXISTS (SELECT FROM sqldi.{view})") is allowed, view
        path.unlink(missing_ok=True)
        with suppress(psycopg.errors.InsufficientPrivilege):
            export_model(db, orders, path)
        assert path.exists() is allowed

    return check


def test_grants_are_followed_within_one_connection(scene, assert_access):
    reader = scene.reader.info.user
    assert_access(allowed=False)
    scene.owner.execute(f"GRANT SELECT ({TRAINED}) ON orders TO {reader}")
    assert_access(allowed=True)
    scene.owner.execute(f"REVOKE SELECT (amount) ON orders FROM {reader}")
    assert_access(allowed=False)
    scene.owner.execute(f"GRANT SELECT ON orders TO {reader}")
    assert_access(allowed=True)


def test_row_security_refuses_until_the_model_is_shared(scene, assert_access):
    reader = scene.reader.info.user
    scene.owner.execute(f"""
        GRANT SELECT ON orders TO {reader};
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON orders USING (true)""")
    assert_access(allowed=False)
    scene.owner.execute("SELECT sqldi.share('orders', %s)", [reader])
    assert_access(allowed=True, but=EXPLANATIONS)
    scene.owner.execute("SELECT sqldi.unshare('orders', %s)", [reader])
    assert_access(allowed=False)


def test_a_share_ends_although_triggers_are_turned_off(scene, assert_access):
    reader = scene.reader.info.user
    scene.owner.execute(f"""
        GRANT SELECT ON orders TO {reader}; SELECT sqldi.share('orders', '{reader}');
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON orders USING (true)""")
    assert_access(allowed=True, but=EXPLANATIONS)
    with scene.admin.transaction():
        scene.admin.execute("SET LOCAL session_replication_role = replica")
        scene.admin.execute("SELECT sqldi.unshare('orders', %s)", [reader])
    assert_access(allowed=False)


def calls_of_every_function(scene):
    """Each function of ours, aimed at `orders`. A new type of parameter needs a value here."""
    model_id, column = scene.admin.execute(
        "SELECT model_id, sqldi._resolve('orders', 'vendor')::text FROM sqldi.models"
    ).fetchone()
    predictor, coded, suspects = scene.admin.execute("""
        SELECT p::text, sqldi._coded_rows(p, '{"kind": "fuel", "vendor": "v1"}')::text,
               sqldi._ranked_cells('orders', 1, NULL, NULL, 'public')::text
        FROM sqldi._predictor_of('orders', 'vendor') AS p""").fetchone()
    by_type = {
        **dict.fromkeys(("smallint", "integer", "bigint", "numeric", "double precision"), "1"),
        **dict.fromkeys(("text[]", "name[]"), "{vendor,vendor}"),
        **dict.fromkeys(
            ("text", "character varying", "anyelement", "anycompatible", '"any"'), "v1"
        ),
        **dict.fromkeys(("numeric[]", "cstring", "sqldi.value_list"), "{1,2}"),
        "real": "1",
        "money": "1",
        "pg_snapshot": "1:1:",
        "regclass": "orders",
        "regclass[]": "{orders}",
        "oid": str(value_of(scene.admin, "SELECT 'orders'::regclass::oid")),
        "oid[]": "{1}",
        "regrole": scene.owner.info.user,
        "regtype": "text",
        "regtype[]": "{text}",
        "name": scene.reader.info.user,
        "uuid": str(model_id),
        "jsonb": "{}",
        "boolean": "true",
        "interval": "1 s",
        "timestamp with time zone": "2000-01-01",
        "vector": "[1,2,3,4]",
        "vector[]": '{"[1,2,3,4]"}',
        "double precision[]": "{1,2}",
        "integer[]": "{1}",
        "date": "2024-01-02",
        "time without time zone": "03:04",
        "timestamp without time zone": "2024-01-02 03:04",
        "real[]": "{1,2,3,4}",
        "bigint[]": "{1}",
        "jsonb[]": '{"{}"}',
        "sqldi._model_column": column,
        "sqldi._model_column[]": value_of(scene.admin, "SELECT ARRAY[%s::text]::text", [column]),
        "sqldi._predictor": predictor,
        "sqldi._row_cell[]": '{"(1,v1,{v1})"}',
        "sqldi._coded_row[]": coded,
        "sqldi._suspect[]": suspects,
        **{
            table: value_of(scene.admin, f"SELECT t::text FROM {table} t LIMIT 1")
            for table in ("sqldi._objects", "sqldi._columns")
        },
    }
    functions = scene.admin.execute("""
        SELECT pronamespace::regnamespace || '.' || proname, provolatile = 'v', provariadic <> 0,
               proargtypes::regtype[]::text[], proargnames
        FROM pg_proc
        WHERE pronamespace = 'sqldi'::regnamespace AND 'internal'::regtype <> ALL (proargtypes)""")
    for name, is_volatile, is_variadic, types, names in functions:
        arguments = []
        for type_name, parameter in zip(types, names or [""] * len(types), strict=False):
            is_column = type_name == "text" and ("column" in parameter or parameter == "among")
            value = sql.quote("vendor" if is_column else by_type[type_name])
            arguments.append(f"{value}::{'text' if 'any' in type_name else type_name}")
        if is_variadic and types[-1] == '"any"':
            arguments += arguments[-1:] * {"_commonality": 0, "_analogy": 3}.get(name[6:], 1)
            arguments[1] = f"array_fill('vendor'::text, ARRAY[{len(arguments) - 2}])"
        elif is_variadic:
            arguments[-1] = "VARIADIC " + (
                "'{v1,v2}'::text[]" if types[-1] == "text[]" else arguments[-1]
            )
        yield f"SELECT {name}({', '.join(arguments)})::text", is_volatile


def outcome_of(db, query):
    try:
        return db.execute(query).fetchall()
    except psycopg.Error as error:
        diag = error.diag
        return diag.sqlstate, diag.message_primary, diag.message_detail, diag.message_hint


def test_no_function_changes_or_reveals_the_model_of_another(scene):
    """What a stranger gets, errors included, is the same whatever the model holds."""
    scene.owner.execute(JOB_AND_WORKER)
    # The table's statistics, which are public, would otherwise arrive at any moment.
    scene.owner.execute("SELECT pg_stat_force_next_flush()")
    calls = dict(calls_of_every_function(scene))
    # These two count the caller's own work, so they move with each call. They must show no other.
    meters = ["_accounted_statements", "_accounted_ai_functions"] if scene.is_native else []
    for name in meters:
        del calls[f"SELECT sqldi.{name}()::text"]
    # This one holds the caller's snapshot, which moves too. The rest of it is _counters.
    del calls["SELECT sqldi._activity('orders'::regclass)::text"]
    readings = [call for call, is_volatile in calls.items() if not is_volatile]
    before = scene.catalog()
    seen = {call: outcome_of(scene.reader, call) for call in calls}
    assert scene.catalog() == before
    assert not [call for call, outcome in seen.items() if "42883" in outcome]
    seen_by_owner = {call: outcome_of(scene.owner, call) for call in readings}

    scene.admin.execute(f"""
        UPDATE {scene.vectors} SET token = token || 'x', rows = rows + 1, embedding = '[1,2,3,4]';
        UPDATE sqldi._columns SET centroid = '{{4,3,2,1}}', rows = 1, null_tokens = '{{x}}';
        UPDATE sqldi._models SET source_rows = 1, options = '{{}}';
        UPDATE sqldi._jobs SET error = 'x', options = '{{}}'""")
    if scene.is_native:
        scene.admin.execute("SET sqldi.cache_size = 0; TABLE sqldi.cache")
    assert {call: outcome_of(scene.reader, call) for call in calls} == seen
    for name in meters:
        roles = f"SELECT DISTINCT pg_get_userbyid(userid) FROM sqldi.{name}()"
        assert column_of(scene.reader, roles) == [scene.reader.info.user]

    revealing = [c for c in readings if outcome_of(scene.owner, c) != seen_by_owner[c]]
    for name in ("similarity", "most_similar", "embeddings", "_resolve", "_vectors_of"):
        assert any(f"sqldi.{name}(" in call for call in revealing), name
    # To a stranger, another's job does not exist.
    assert not [
        (call.partition("(")[0], seen[call])
        for call in revealing
        if seen[call] != [] and seen[call][0] != ("42704" if "_own_job(" in call else "42501")
    ]


def test_no_table_or_view_shows_a_stranger_anything(scene):
    scene.owner.execute(JOB_AND_WORKER)
    relations = {*column_of(scene.admin, RELATIONS, [["r", "v"]]), f"{scene.vectors}_view"}
    for relation in relations - {"sqldi._parts"}:  # That one is a constant.
        outcome = outcome_of(scene.reader, f"TABLE {relation}")
        assert outcome == [] or outcome[0] == "42501", relation
    statistics = "SELECT count(*) FROM pg_stats WHERE schemaname IN ('sqldi', 'sqldi_models')"
    assert value_of(scene.admin, statistics) > value_of(scene.reader, statistics) == 0
    copy_out = scene.reader.cursor().copy(f"COPY {scene.vectors} TO STDOUT")
    with pytest.raises(psycopg.errors.InsufficientPrivilege), copy_out as copy:
        copy.read()


def test_a_refusal_tells_nothing_of_the_model(scene):
    query = "SELECT sqldi.commonality('orders', %s, 'x')"
    trained, unknown = (refusal_of(scene.reader, query, [name]) for name in ("vendor", "nothing"))
    for refusal in (trained, unknown):
        assert refusal.sqlstate == "42501"
        assert "vendor" not in refusal.message_primary + refusal.message_detail
        assert "sqldi.share" in refusal.message_hint


def test_nobody_writes_the_rows_of_another(scene, tmp_path):
    db = scene.reader
    if scene.is_native:  # In the portable edition, the database's owner owns the catalog.
        scene.admin.execute(f"GRANT {value_of(db, DATABASE_OWNER)} TO {db.info.user}")
    scene.owner.execute(f"{JOB_AND_WORKER}; GRANT ALL ON orders TO {db.info.user}")
    before = scene.catalog()
    for relation in [*column_of(scene.admin, RELATIONS, [["r", "v"]]), scene.vectors]:
        columns = [c.name for c in scene.admin.execute(f"TABLE {relation} LIMIT 0").description]
        row = scene.admin.execute(f"SELECT t::text FROM {relation} t").fetchone()
        copy = f"SELECT ({sql.quote(row and row[0])}::{relation}).*"
        for statement in [
            f"INSERT INTO {relation} OVERRIDING SYSTEM VALUE {copy} ON CONFLICT DO NOTHING",
            *(f'UPDATE {relation} SET "{column}" = DEFAULT' for column in columns),
            f"DELETE FROM {relation}",
            f"TRUNCATE {relation}",
        ]:
            with suppress(psycopg.Error):
                assert db.execute(statement).rowcount == 0, statement

    orders = find_relation(db, "orders")
    export_model(db, orders, tmp_path / "model")
    for manage in [
        lambda: import_model(db, orders, tmp_path / "model"),
        lambda: deploy_version(db, orders, 1),
        lambda: drop_version(db, orders, 1),
        lambda: drop_all_versions(db, orders),
        lambda: db.execute("SELECT sqldi.share('orders', 'public')"),
        lambda: db.execute("SELECT sqldi.enable_ai_query('orders')"),
    ]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="only the owner"):
            manage()
    assert scene.catalog() == before


def test_an_upsert_does_not_reach_the_row_of_another(scene):
    """PostgreSQL does not apply a view's WHERE to the row that ON CONFLICT finds."""
    scene.owner.execute(JOB_AND_WORKER)
    model_id, job_id = scene.admin.execute("SELECT claim, job_id FROM sqldi._jobs").fetchone()
    job = f"""(job_id, object, state, options) OVERRIDING SYSTEM VALUE
              VALUES ({job_id}, 'mine', 'queued', '{{}}') ON CONFLICT (job_id) DO UPDATE"""
    model = f"""(model_id, object, dimensions, token_version, options)
                VALUES ('{model_id}', 'mine', 4, 1, '{{}}') ON CONFLICT (model_id) DO UPDATE"""
    worker = f"""(worker_id, host, pid, version, lease_until)
                 VALUES ('{model_id}', 'h', 1, '1', now()) ON CONFLICT (worker_id) DO UPDATE"""
    objects = "(object) VALUES ('orders') ON CONFLICT (object) DO UPDATE"
    before, found = scene.catalog(), {}
    for upsert in [
        f"_owned_objects {objects} SET shared_with = '{{public}}'",
        f"_owned_jobs AS t {job} SET object = 'mine'",
        f"_owned_jobs AS t {job} SET error = '' WHERE t.options::text::int = 0",
        f"_owned_models AS t {model} SET version = 9 WHERE t.options::text::int = 0",
        f"_models AS t {model} SET version = 9 WHERE t.options::text::int = 0",
        f"_owned_workers AS t {worker} SET role = current_user",
    ]:
        found[upsert] = outcome_of(scene.reader, f"INSERT INTO sqldi.{upsert} RETURNING 1")[0]
    assert found == dict.fromkeys(found, "42501")
    assert scene.catalog() == before


def test_a_forged_catalog_row_opens_no_vector_table(scene):
    model_id = value_of(scene.admin, "DELETE FROM sqldi._models RETURNING model_id")
    scene.reader.execute(f"""
        INSERT INTO sqldi._owned_objects (object, deployed_model) VALUES ('mine', '{model_id}');
        INSERT INTO sqldi._models (model_id, object, version, dimensions, token_version, options)
        VALUES ('{model_id}', 'mine', 1, 4, 1, '{{}}');
        INSERT INTO sqldi._owned_columns (
            object, model_id, column_id, column_name, kind, column_type, tokens, rows)
        VALUES ('mine', '{model_id}', 2, 'x', 'categorical', 'text', 20, 1)""")
    for suffix in ("", "_view"):
        assert refusal_of(scene.reader, f"TABLE {scene.vectors}{suffix}").sqlstate == "42501"
    assert (
        refusal_of(scene.reader, "SELECT sqldi.most_similar('mine', 'x', 'v1')").sqlstate == "55000"
    )
    scene.reader.execute("SELECT sqldi.disable_ai_query('mine')")
    assert value_of(scene.admin, f"SELECT count(*) FROM {scene.vectors}") > 0


def test_functions_do_not_depend_on_the_callers_search_path(admin):
    functions = admin.execute("""
        SELECT proname, prosecdef, lanname, prosqlbody IS NOT NULL,
               coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false)
        FROM pg_proc JOIN pg_language l ON l.oid = prolang
        WHERE pronamespace::regnamespace::text LIKE 'sqldi%'
          -- A procedure that commits can pin nothing. test_health.py calls it under a hostile path.
          AND proname <> 'wait_for_job'""").fetchall()
    assert any(is_definer for _, is_definer, *_ in functions)
    for name, is_definer, language, is_parsed_once, is_pinned in functions:
        is_compiled = language in ("c", "internal")
        assert is_pinned or (not is_definer and (is_compiled or is_parsed_once)), name


ODD = "; DROP TABLE x; -- %s %(a)s {0} $1 $$ 'é\\ \"\n"


def test_names_and_values_stay_data_and_passwords_stay_out(admin, edition_dsn, tmp_path):
    owner, reader = (f"{role}{admin.info.backend_pid}{ODD}" for role in "OR")
    names = {
        "owner": sql.Identifier(owner),
        "reader": sql.Identifier(reader),
        "schema": sql.Identifier(f"S{ODD}"),
        "table": sql.Identifier(f"S{ODD}", f"T{ODD}"),
        "key": sql.Identifier(f"K{ODD}"),
        "label": sql.Identifier(f"L{ODD}"),
        "type": sql.Identifier(f"S{ODD}", f"E{ODD}"),
        "odd": ODD,
    }
    table, path = names["table"].as_string(), tmp_path / ODD
    dsn = make_conninfo(edition_dsn, user=owner, password="hunter2")
    admin.execute(
        sql.SQL("""
            CREATE ROLE {owner} LOGIN; CREATE ROLE {reader} LOGIN;
            ALTER ROLE {owner} SET log_statement = 'all';
            CREATE SCHEMA {schema} AUTHORIZATION {owner};
            GRANT USAGE ON SCHEMA {schema} TO {reader};
            CREATE TYPE {type} AS ENUM ({odd}, 'b');
            CREATE TABLE {table} AS
            SELECT {odd} || i AS {key}, (enum_range(NULL::{type}))[i / 5 + 1] AS {label}
            FROM generate_series(1, 9) AS i;
            ALTER TABLE {table} OWNER TO {owner}""").format(**names)
    )
    try:
        train_quickly(dsn, table, key=f"K{ODD}", null_values=[f"{ODD}9"], dimensions=4)
        refresh(dsn, table, RunOptions(threads=1))
        with training_session(dsn) as db:
            relation = find_relation(db, table)
            export_model(db, relation, path)
            assert import_model(db, relation, path) == 3
            deploy_version(db, relation, 2)
            drop_version(db, relation, 3)
            db.execute("SELECT sqldi.share(%s, %s)", [table, reader])
            assert [(v.table, v.version) for v in list_versions(db)] == [(table, 2)]
        with psycopg.connect(edition_dsn, user=reader) as db:
            nearest = "SELECT neighbor FROM sqldi.most_similar(%s, %s, %s, 4, %s)"
            keys = column_of(db, nearest, [table, f"L{ODD}", ODD, f"K{ODD}"])
            assert sorted(keys) == [f"{ODD}{number}" for number in range(1, 5)]

        with pytest.raises(SqldiError) as raised:
            train_quickly(dsn, table, key="missing")
        log = value_of(admin, "SELECT pg_read_file('server.log')")
        assert "_seal_model" in log
        rows = [
            admin.execute(f"TABLE {t}").fetchall() for t in column_of(admin, RELATIONS, [["r"]])
        ]
        for kept in (log, rows, raised.value, path.read_bytes()):
            assert "hunter2" not in str(kept)
    finally:
        drop = "DROP OWNED BY {owner}, {reader} CASCADE; DROP ROLE {owner}, {reader}"
        admin.execute(sql.SQL(drop).format(**names))
