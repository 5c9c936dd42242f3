"""Listing, deploying, dropping, moving and sharing a table's model versions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path

from sqldi.api.session import Session
from sqldi.api.tables import find_table
from sqldi.api.values import whole_number
from sqldi.errors import InputError, file_errors
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection, require_catalog, training_session
from sqldi.spelling import option
from sqldi.store import exporting, importing, versions
from sqldi.store.health import Health, read_health
from sqldi.store.versions import ModelVersion

# Any command of their owner's mends the vector tables of release 0.1.0. Most do so as they tidy up.
_MEND = "SELECT sqldi._mend_parts()"


def list_models(session: Session, table: str | None = None) -> list[ModelVersion]:
    relation = None if table is None else find_table(session, table)
    with session.connection() as connection:
        require_catalog(connection)
        connection.execute(_MEND)
        return versions.list_versions(connection, relation)


def check(
    session: Session, tables: Sequence[str] = (), max_changed: float | None = None
) -> list[Health]:
    """Tell the health of these tables' models, or of all that the caller may use."""
    if max_changed is not None and not (isinstance(max_changed, Real) and 0 <= max_changed <= 1):
        raise InputError(
            f"The share cannot be {max_changed!r}.",
            f"Give a number from 0 to 1, as in {option('max_changed', 0.1)}.",
        )
    relations = [find_table(session, table) for table in tables]
    with session.connection() as connection:
        require_catalog(connection)
        return read_health(connection, relations, max_changed)


def deploy(session: Session, table: str, version: int) -> str:
    """Serve this version. Return the table's name, as SQL writes it."""
    with _managing(session, table) as (connection, relation):
        versions.deploy_version(connection, relation, whole_number("version", version))
    return relation.name


def drop(session: Session, table: str, version: int | None = None) -> str:
    """Drop one version, or by default all. Return the table's name."""
    with _managing(session, table) as (connection, relation):
        if version is None:
            versions.drop_all_versions(connection, relation)
        else:
            versions.drop_version(connection, relation, whole_number("version", version))
    return relation.name


@file_errors()
def export_model(
    session: Session, table: str, path: Path, version: int | None = None
) -> tuple[str, int]:
    """Return the table's name, and the version that was written."""
    with _managing(session, table) as (connection, relation):
        return relation.name, exporting.export_model(connection, relation, path, version).version


@file_errors()
def import_model(session: Session, table: str, path: Path, *, deploy: bool) -> tuple[str, int]:
    """Return the table's name, and the new version."""
    with _managing(session, table) as (connection, relation):
        return relation.name, importing.import_model(connection, relation, path, deploy=deploy)


def share(session: Session, table: str, role: str) -> None:
    with _managing(session, table) as (connection, relation):
        connection.execute("SELECT sqldi.share(%s::oid, %s::name)", [relation.oid, role])


def unshare(session: Session, table: str, role: str) -> list[str]:
    """Return the server's warnings, of which there is one if the role had no share."""
    warnings: list[str] = []
    with _managing(session, table) as (connection, relation):
        connection.add_notice_handler(lambda notice: warnings.append(str(notice.message_primary)))
        connection.execute("SELECT sqldi.unshare(%s::oid, %s::name)", [relation.oid, role])
    return warnings


@contextmanager
def _managing(session: Session, table: str) -> Iterator[tuple[Connection, Relation]]:
    """Use a training session, so that no timeout or isolation level of the user's applies."""
    relation = find_table(session, table)
    with session.address() as dsn, training_session(dsn) as connection:
        connection.execute(_MEND)
        yield connection, relation
