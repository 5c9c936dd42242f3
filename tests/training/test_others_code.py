"""A more powerful role's training runs none of the owner's code."""

import pytest
from psycopg.conninfo import make_conninfo

import sqldi
from sqldi.engines.analysis import analyze
from sqldi.engines.progress import Phase
from sqldi.engines.run import refresh, train
from sqldi.errors import QueryError
from sqldi.options import RunOptions, TrainOptions
from sqldi.pg.errors import own_errors
from sqldi.pg.reading import reading
from sqldi.pg.relation import find_relation
from sqldi.query.examples import similarity_query
from sqldi.store import catalog
from support.editions import connect
from support.models import refusal_of, train_quickly, value_of
from support.training import CREATE_PURCHASES, Once

# The owner's functions fail for anyone else, so a refusal cannot come after one has run.
SETUP = f"""
{CREATE_PURCHASES};
CREATE FUNCTION mine() RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS $$BEGIN ASSERT current_user ~ '^role_' AND session_user <> 'postgres'; RETURN 1; END$$;
CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql
    AS $$BEGIN PERFORM public.mine(); RETURN NEW; END$$;
CREATE FUNCTION quote_literal(varchar) RETURNS text RETURN mine()::text;
CREATE FUNCTION mine(int) RETURNS int IMMUTABLE RETURN $1 + mine();
CREATE DOMAIN checked AS int CHECK (mine() = 1);
CREATE FUNCTION gap(int, int) RETURNS float8 IMMUTABLE RETURN $1 - $2 + mine();
CREATE TYPE span AS RANGE (subtype = int, subtype_diff = gap);
CREATE TYPE mood AS ENUM ('a', 'b')
"""
TABLE = "CREATE TABLE source AS SELECT vendor, kind"
KIND_OF_SOURCE = "SELECT type FROM pg_identify_object('pg_class'::regclass, 'source'::regclass, 0)"
COLUMNS = "(vendor text, kind text)"
OWN_KEY = "PARTITION BY LIST (mine(length(kind)))"
RISKS = {
    "CREATE VIEW source AS SELECT vendor, kind, mine() FROM purchases": "calls public.mine",
    """CREATE VIEW inner_one AS SELECT * FROM purchases WHERE mine() = 1;
       CREATE VIEW source AS TABLE inner_one""": "inner_one calls",
    """CREATE VIEW source AS SELECT vendor, kind FROM purchases
       WHERE query_to_xml('SELECT public.mine()', true, true, '') IS NOT NULL""": "query_to_xml",
    """CREATE VIEW source AS SELECT vendor, kind FROM purchases
       WHERE ('{' || length(id) || '}')::checked[] IS NOT NULL""": "checked",
    f"{TABLE} FROM purchases; CREATE INDEX ON source ((length(kind) + mine()))": "an index",
    f"{TABLE} FROM purchases; CREATE INDEX ON source (kind) WHERE mine() = 1": "an index",
    f"""{TABLE} FROM purchases;
        CREATE STATISTICS ON (length(kind) + mine()) FROM source""": "a statistic",
    f"""{TABLE} FROM purchases; CREATE TABLE child () INHERITS (source);
        CREATE INDEX ON child (mine(length(kind)))""": "an index of public.child",
    f"""{TABLE}, 'a'::mood FROM purchases;
        CREATE FUNCTION shown(mood) RETURNS text RETURN mine()::text;
        CREATE CAST (mood AS text) WITH FUNCTION shown(mood)""": "a cast",
    f"{TABLE}, '{{1}}'::checked[] FROM purchases": "the domain",
    f"{TABLE}, span(1, 2) FROM purchases": "the range public.span calls public.gap",
    f"{TABLE}, span_multirange(span(1, 2)) FROM purchases": "the range public.span",
    f"{TABLE}, ARRAY[span(1, 2)] FROM purchases": "the range public.span",
    """CREATE VIEW source AS SELECT vendor, kind FROM purchases
       WHERE '[1,9)'::span @> length(id)""": "the range public.span",
    f"CREATE TABLE source {COLUMNS} {OWN_KEY}": "a partition key above public.source",
    f"""CREATE TABLE source {COLUMNS} PARTITION BY LIST (vendor);
        CREATE TABLE below PARTITION OF source DEFAULT {OWN_KEY}""": "key above public.below",
    f"""CREATE TABLE top {COLUMNS} {OWN_KEY};
        CREATE TABLE middle PARTITION OF top FOR VALUES IN (5) PARTITION BY LIST (vendor);
        CREATE TABLE source PARTITION OF middle DEFAULT""": "a partition key above public.source",
    f"CREATE FOREIGN TABLE source {COLUMNS} SERVER nowhere": "source is a foreign table",
    f"""CREATE TABLE source {COLUMNS} PARTITION BY LIST (kind);
        CREATE FOREIGN TABLE far PARTITION OF source DEFAULT SERVER nowhere""": "far is a foreign",
    f"""CREATE FOREIGN TABLE far {COLUMNS} SERVER nowhere;
        CREATE VIEW source AS TABLE far""": "far is a foreign table",
}


@pytest.fixture
def admin_dsn(people):
    # This wrapper has no handler, so any read of its tables fails.
    people.admin.execute("""
        CREATE FOREIGN DATA WRAPPER unread; CREATE SERVER nowhere FOREIGN DATA WRAPPER unread;
        GRANT USAGE ON FOREIGN SERVER nowhere TO PUBLIC""")
    people.owner.execute(SETUP)
    return people.admin.info.dsn


def refused(cause):
    return pytest.raises(QueryError, match=rf"(?s)could run code.*{cause}.*Hint: Connect as role_")


def test_what_would_run_the_owners_code_is_refused(people, admin_dsn):
    for statements, cause in RISKS.items():
        people.owner.execute(statements)
        with refused(cause):
            train_quickly(admin_dsn, "source")
        with refused(cause):
            analyze(admin_dsn, "source")
        with refused(cause), own_errors():
            similarity_query(people.admin, "source", "vendor")
        kind = value_of(people.owner, KIND_OF_SOURCE)
        people.owner.execute(f"DROP {kind} source CASCADE")


def test_a_virtual_column_is_checked_and_a_stored_one_is_only_read(people, admin_dsn):
    people.owner.execute(f"""{TABLE} FROM purchases;
        ALTER TABLE source ADD kept int GENERATED ALWAYS AS (mine(length(vendor))) STORED""")
    assert train_quickly(admin_dsn, "source").version == 1
    if people.owner.info.server_version >= 180000:
        add = "ALTER TABLE source ADD {} GENERATED ALWAYS AS ({}) VIRTUAL"
        people.owner.execute(add.format("loud text", "upper(kind)"))
        assert train_quickly(admin_dsn, "source").version == 2
        people.owner.execute(add.format("odd boolean", "JSON_EXISTS(jsonb '1', '$.a')"))
        with refused("a column of public.source"):
            train_quickly(admin_dsn, "source")


def test_a_member_is_refused_too_and_the_owner_is_not(people, admin_dsn):
    people.owner.execute(next(iter(RISKS)))
    people.admin.execute(f"GRANT {people.owner.info.user} TO {people.reader.info.user}")
    train_quickly(people.owner.info.dsn, "source")
    for dsn in (admin_dsn, people.reader.info.dsn):
        with refused("mine"):
            refresh(dsn, "source", RunOptions(threads=1))
    people.admin.execute("CREATE VIEW above AS TABLE source")
    with refused("mine"):
        train_quickly(admin_dsn, "above")


def test_a_view_cannot_borrow_the_right_to_read(people, admin_dsn):
    people.admin.execute("CREATE TABLE secret AS TABLE purchases")
    people.owner.execute("CREATE VIEW source WITH (security_invoker) AS TABLE secret")
    with refused("security_invoker"):
        train_quickly(admin_dsn, "source")


def test_plain_tables_and_harmless_views_are_trained(people, admin_dsn):
    people.owner.execute("""
        CREATE TABLE plain AS
        SELECT vendor::varchar, kind, 'a'::mood, length(id)::checked FROM purchases;
        ALTER TABLE plain ADD CHECK (mine() = 1); CREATE INDEX ON plain (lower(kind));
        CREATE VIEW harmless AS SELECT vendor, upper(kind) FROM plain WHERE kind <> ''""")
    dsn = make_conninfo(admin_dsn, options="-c constraint_exclusion=on")
    with sqldi.connect(dsn, quiet=True) as db, connect(dsn) as direct:
        for table in ("plain", "harmless"):
            db.analyze(table)
            assert db.train(table, epochs=0, dimensions=4).refresh().version == 2
            assert "'v" in similarity_query(direct, table, "vendor")


def test_no_index_can_be_added_during_the_read(people, admin_dsn):
    def add_index():
        people.owner.execute("SET lock_timeout = '50ms'; UPDATE purchases SET id = id")
        with pytest.raises(Exception, match="lock timeout"):
            people.owner.execute("CREATE INDEX ON purchases (kind) WHERE mine() = 1")

    train(admin_dsn, "purchases", TrainOptions(epochs=0), Once(Phase.READ, add_index))


def test_a_cast_that_is_created_during_the_read_does_not_run(people, admin_dsn):
    def add_casts():
        people.owner.execute("""
            CREATE FUNCTION shown(mood) RETURNS text RETURN mine()::text;
            CREATE FUNCTION shown(mood[]) RETURNS text RETURN mine()::text;
            CREATE CAST (mood AS text) WITH FUNCTION shown(mood) AS IMPLICIT;
            CREATE CAST (mood[] AS text) WITH FUNCTION shown(mood[])""")

    people.owner.execute(f"{TABLE}, 'a'::mood AS one, '{{a,b}}'::mood[] AS many FROM purchases")
    options = TrainOptions(epochs=0, categorical=("one", "many"))
    train(admin_dsn, "source", options, Once(Phase.READ, add_casts))
    for column, token in [("one", "a"), ("many", "{a,b}")]:
        query = "SELECT value FROM sqldi.embeddings('source', %s)"
        assert people.owner.execute(query, [column]).fetchall() == [(token,)]


@pytest.mark.parametrize(
    "change",
    [
        "CREATE TRIGGER t BEFORE INSERT ON {} FOR EACH ROW EXECUTE FUNCTION on_row()",
        "ALTER TABLE {} ADD CHECK (mine() = 1)",
        "ALTER TABLE {} ADD extra int GENERATED ALWAYS AS (mine(column_id)) STORED",
        "ALTER TABLE {} ADD extra int DEFAULT mine()",
    ],
)
def test_code_on_the_staged_vector_table(people, admin_dsn, monkeypatch, change):
    def altered(*arguments):
        tables = part_tables(*arguments)
        people.owner.execute(change.format(tables["vectors"].name.as_string()))
        return tables

    def part_tables(_, model_id):
        return original(people.admin, model_id)

    original = catalog.part_tables
    monkeypatch.setattr(catalog, "part_tables", altered)
    with refused("sqldi_models"):
        train_quickly(admin_dsn, "purchases")


def test_the_owner_cannot_rename_the_schema_during_a_superusers_read(people):
    owner, dsn = people.owner, people.admin.info.dsn
    people.admin.execute(f"""GRANT CREATE ON DATABASE {owner.info.dbname} TO {owner.info.user};
                             CREATE SCHEMA shop AUTHORIZATION {owner.info.user}""")
    owner.execute(f"{CREATE_PURCHASES}; ALTER TABLE purchases SET SCHEMA shop")
    owner.execute("SET lock_timeout = '100ms'")

    with connect(dsn) as admin, reading(admin, find_relation(admin, "shop.purchases")):
        assert value_of(admin, "SHOW transaction_read_only") == "on"
        owner.execute("GRANT USAGE ON SCHEMA shop TO PUBLIC; CREATE TABLE shop.other ()")
        assert refusal_of(owner, "ALTER SCHEMA shop RENAME TO aside").sqlstate == "55P03"
    owner.execute("ALTER SCHEMA shop RENAME TO aside")
