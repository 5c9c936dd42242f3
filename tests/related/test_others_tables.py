"""A more powerful role's training runs no code of the owners of related tables."""

import pytest

from sqldi.engines import run
from sqldi.engines.erasing import erase
from sqldi.engines.following import Searching
from sqldi.engines.progress import Phase
from sqldi.errors import InputError, QueryError
from sqldi.options import TrainOptions
from sqldi.pg.relation import find_relation
from sqldi.source.slices import SharedSource, export_snapshot
from sqldi.source.snapshot import open_source
from support.models import value_of
from support.related import SHOP, follow
from support.training import Once

# This fails for a superuser, so a refusal cannot come after it has run.
MINE = """
CREATE FUNCTION mine() RETURNS boolean IMMUTABLE LANGUAGE plpgsql
    AS $$BEGIN ASSERT session_user ~ '^role_', 'it ran'; RETURN true; END$$"""
FAMILY = """
CREATE TABLE parent (id {0} PRIMARY KEY, city text);
CREATE TABLE child (id {0} REFERENCES parent, toy text);
INSERT INTO parent VALUES ('a', 'x'), ('b', 'y');
INSERT INTO child SELECT id, 'toy of ' || id FROM parent, generate_series(1, 20)"""
CHILDREN = "SELECT sum(rows) FROM sqldi.columns WHERE column_name = 'child.toy' AND deployed"


@pytest.fixture
def admin_dsn(people):
    people.owner.execute(MINE)
    return people.admin.info.dsn


def refused(cause):
    return pytest.raises(QueryError, match=f"could run code.*{cause}")


@pytest.mark.parametrize("again", [run.refresh, erase])
def test_a_table_that_only_lends_its_name_is_checked(people, admin_dsn, again):
    people.owner.execute(f"{SHOP}; ALTER TABLE category DROP name")
    follow(admin_dsn)
    people.owner.execute("CREATE INDEX ON category (category_id) WHERE mine()")
    with refused("an index of public.category"):
        again(admin_dsn, "customer")


def test_another_table_cannot_stand_in_for_the_check(people, admin_dsn, monkeypatch):
    def swap_first(*arguments):
        monkeypatch.undo()
        people.owner.execute("ALTER TABLE line RENAME TO aside; CREATE TABLE line AS TABLE aside")
        return open_source(*arguments)

    people.owner.execute(f"{SHOP}; CREATE INDEX ON line (quantity) WHERE mine()")
    monkeypatch.setattr(run, "open_source", swap_first)
    with refused("an index of public.aside"):
        follow(admin_dsn)


def test_a_domain_is_joined_by_its_base_types_operator(people, admin_dsn):
    people.admin.execute('CREATE SCHEMA "100%"; CREATE EXTENSION citext SCHEMA "100%"')
    people.admin.execute(f'GRANT ALL ON SCHEMA "100%" TO {people.owner.info.user}')
    people.owner.execute(f"""
        CREATE DOMAIN code AS "100%".citext; {FAMILY.format("code")};
        UPDATE child SET id = upper(id);
        CREATE FUNCTION same(code, code) RETURNS boolean RETURN mine();
        CREATE OPERATOR "100%".= (leftarg = code, rightarg = code, function = same)""")
    follow(admin_dsn, "parent")
    assert value_of(people.owner, CHILDREN) > 0


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE child ALTER id TYPE text",
        "ALTER TABLE child ALTER id TYPE code; ALTER TABLE parent ALTER id TYPE code",
    ],
)
def test_a_join_uses_no_cast_that_is_created_during_the_read(people, admin_dsn, change):
    def add_cast():
        people.owner.execute("""CREATE FUNCTION shown(mood) RETURNS text RETURN mine()::text;
                                CREATE CAST (mood AS text) WITH FUNCTION shown AS IMPLICIT""")

    people.owner.execute(f"""CREATE TYPE mood AS ENUM ('a', 'b'); CREATE DOMAIN code AS mood;
                             {FAMILY.format("mood")}""")
    follow(admin_dsn, "parent")
    before = value_of(people.owner, CHILDREN)
    people.owner.execute(f"ALTER TABLE child DROP CONSTRAINT child_id_fkey; {change}")
    options = TrainOptions(epochs=0, dimensions=4)
    run.train(admin_dsn, "parent", options, Once(Phase.READ, add_cast), as_followed=True)
    assert value_of(people.owner, CHILDREN) == before


def test_another_machines_read_uses_no_operator_of_a_user(people, admin_dsn):
    people.owner.execute(f"""
        {SHOP}; CREATE FUNCTION same(numeric, int) RETURNS boolean RETURN mine();
        CREATE OPERATOR = (leftarg = numeric, rightarg = int, function = same)""")
    people.admin.execute("ALTER TABLE customer OWNER TO CURRENT_USER")
    options, customer = TrainOptions(follow=True), find_relation(people.admin, "customer")
    following = Searching(people.admin, customer, options)
    with open_source(admin_dsn, customer, *following.relations) as source:
        plan = following.add_to(run.plan_columns(source, options), source)
        shared = SharedSource(admin_dsn, export_snapshot(source), source.reader(plan.columns))
        assert list(shared.batches(None, options.budget()))


def test_a_strangers_child_is_followed_only_by_name(people):
    owner, stranger = people.owner, people.reader
    people.admin.execute(f"GRANT CREATE ON SCHEMA public TO {stranger.info.user}")
    owner.execute(FAMILY.format("text"))
    owner.execute(f"GRANT REFERENCES ON parent TO {stranger.info.user}")
    stranger.execute("""CREATE TABLE note (id text REFERENCES parent, word text);
                        INSERT INTO note VALUES ('a', 'x'), ('a', 'y'), ('b', 'x'), ('b', 'x');
                        GRANT SELECT ON note TO PUBLIC""")

    def read(**options):
        parent = find_relation(owner, "parent")
        return [each.name for each in Searching(owner, parent, TrainOptions(**options)).relations]

    assert read(follow=True) == ["child"]
    owner.execute("DROP TABLE child")
    with pytest.raises(InputError, match="other roles' tables") as raised:
        read(follow=True)
    assert raised.value.hint.endswith(": note")
    assert read(follow_paths=["note"]) == ["note"]
