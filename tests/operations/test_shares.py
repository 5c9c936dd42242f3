"""A share is for a role, not for its name."""

import uuid

import pytest

from support.dumps import dump_of, restored
from support.editions import as_role, as_superuser, connect, owned_database
from support.models import column_of, create_orders, refusal_of, value_of

SCORE = "SELECT sqldi.similarity('orders', 'vendor', 'v1', 'v2')"
SHARED = "SELECT shared_with FROM sqldi.objects"
SUSPENDED = "SELECT role FROM sqldi.suspended_shares"


@pytest.fixture
def admin(edition_server, trained_dsn):
    with connect(as_superuser(edition_server, trained_dsn)) as connection:
        yield connection


@pytest.fixture
def roles(admin):
    """Two roles with a share, and a free name."""
    first, second, free = (f"role_{uuid.uuid4().hex[:8]}" for _ in range(3))
    for role in (first, second):
        admin.execute(f"CREATE ROLE {role} LOGIN; SELECT sqldi.share('orders', '{role}')")
    yield first, second, free
    admin.execute(f"DROP ROLE IF EXISTS {first}, {second}, {free}")


def readers(dsn, roles):
    def may_read(role):
        with connect(as_role(dsn, role)) as db:
            if column_of(db, "SELECT 1 FROM sqldi.models"):
                return value_of(db, SCORE) is not None
            assert refusal_of(db, SCORE).sqlstate == "42501"
            return False

    return [role for role in roles if may_read(role)]


def pass_on_both_names(admin, dropped, renamed, new_name):
    admin.execute(f"""DROP ROLE {dropped}; ALTER ROLE {renamed} RENAME TO {new_name};
                      CREATE ROLE {dropped} LOGIN; CREATE ROLE {renamed} LOGIN""")


def test_a_share_stays_with_its_role(admin, roles, trained_db, trained_dsn):
    pass_on_both_names(admin, *roles)
    for _ in ("before", "after catching up"):
        assert readers(trained_dsn, roles) == value_of(trained_db, SHARED) == [roles[2]]
        trained_db.execute("SELECT sqldi.follow_ddl()")
    trained_db.execute("SELECT sqldi.unshare('orders', %s)", [roles[2]])
    trained_db.execute("SELECT sqldi.share('orders', %s)", [roles[0]])
    assert readers(trained_dsn, roles) == value_of(trained_db, SHARED) == [roles[0]]


def test_a_restore_knows_what_became_of_the_roles(edition_server, admin, roles, trained_dsn):
    pass_on_both_names(admin, *roles)
    with restored(edition_server, dump_of(edition_server, trained_dsn)) as (copy, dsn):
        assert readers(dsn, roles) == value_of(copy, SHARED) == [roles[2]]


def test_another_server_opens_nothing_by_a_name_that_may_be_stale(
    server, cold_server, edition_server, edition, admin, roles, trained_dsn
):
    dropped, kept, missing = roles
    admin.execute(f"CREATE ROLE {missing}; SELECT sqldi.share('orders', '{missing}')")
    admin.execute(f"DROP ROLE {dropped}; CREATE ROLE {dropped}")
    other = cold_server if edition_server is server else server
    with owned_database(other), connect(other.dsn()) as other_admin:
        other_admin.execute(f"CREATE ROLE {dropped} LOGIN; CREATE ROLE {kept} LOGIN")
        with restored(other, dump_of(edition_server, trained_dsn)) as (copy, dsn):
            other_admin.execute(f"CREATE ROLE {missing} LOGIN")
            for _ in ("before", "after catching up"):
                assert readers(dsn, roles) == ([kept] if edition == "native" else [])
                copy.execute("SELECT sqldi.follow_ddl()")
            assert column_of(copy, SUSPENDED) == ([missing] if edition == "native" else list(roles))
            copy.execute("SELECT sqldi.unshare('orders', %s)", [dropped])
            copy.execute("SELECT sqldi.share(object, role) FROM sqldi.suspended_shares")
            assert (readers(dsn, roles), column_of(copy, SUSPENDED)) == ([kept, missing], [])
        other_admin.execute(f"DROP ROLE {', '.join(roles)}")


def test_a_worker_stays_with_its_role(admin, roles, trained_dsn):
    for role in roles[:2]:
        with connect(as_role(trained_dsn, role)) as db:
            db.execute("""
                INSERT INTO sqldi._owned_workers (worker_id, host, pid, version, lease_until)
                VALUES (gen_random_uuid(), 'h', 1, '1', now())""")
    pass_on_both_names(admin, *roles)
    for role, workers in zip(roles, (0, 0, 1), strict=True):
        with connect(as_role(trained_dsn, role)) as db:
            assert value_of(db, "SELECT count(*) FROM sqldi.workers") == workers


def test_a_column_grant_goes_by_the_column_not_its_name(people):
    owner, reader = people.owner, people.reader
    create_orders(owner, owner.info.dsn, dimensions=4)
    grant = f"GRANT SELECT ({{}}) ON orders TO {reader.info.user}"
    owner.execute("ALTER TABLE orders RENAME broker TO secret; ALTER TABLE orders ADD broker text")
    owner.execute(grant.format("id, vendor, broker, kind, code, amount"))
    assert refusal_of(reader, SCORE).sqlstate == "42501"
    owner.execute(grant.format("secret"))
    assert value_of(reader, SCORE) == value_of(owner, SCORE)
    owner.execute("ALTER TABLE orders DROP code, ADD code int")
    owner.execute(grant.format("code"))
    assert refusal_of(reader, SCORE).sqlstate == "42501"
