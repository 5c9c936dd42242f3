"""An owner and a reader, neither a superuser nor the owner of the database."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import psycopg

from support.models import temporary_role


@dataclass
class People:
    admin: psycopg.Connection
    owner: psycopg.Connection
    reader: psycopg.Connection


@contextmanager
def people_in(dsn):
    """The owner may create in `public`. The reader has no grant at all."""
    with ExitStack() as stack:

        def connect(role):
            return stack.enter_context(psycopg.connect(dsn, user=role, autocommit=True))

        admin = connect("postgres")
        owner, reader = (stack.enter_context(temporary_role(admin)) for _ in range(2))
        admin.execute(f"GRANT CREATE ON SCHEMA public TO {owner}")
        yield People(admin, connect(owner), connect(reader))
