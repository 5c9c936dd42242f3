"""What there is to ask about: the tables, the state of their models, and their columns."""

from dataclasses import dataclass

from sqldi.api.evaluation import stored_evaluations
from sqldi.api.session import Session
from sqldi.api.values import Table
from sqldi.errors import InputError
from sqldi.pg.relation import describe_columns, find_relation
from sqldi.pg.session import read_only, require_catalog
from sqldi.query.deployed import find_deployed
from sqldi.query.objects import ObjectState, read_buckets, read_objects
from sqldi.store.versions import find_version, require_readable


@dataclass(frozen=True)
class ModelColumn:
    name: str
    kind: str
    values: int
    is_predicted: bool
    # Whether it belongs to a related table.
    is_related: bool


@dataclass(frozen=True)
class ObjectDetails:
    state: ObjectState
    columns: list[str]
    # Those of the deployed version.
    trained_columns: list[ModelColumn]


def list_objects(session: Session, search: str, k: int, offset: int) -> list[ObjectState]:
    with session.connection() as connection, read_only(connection, {"jit": "off"}):
        require_catalog(connection)
        return read_objects(connection, None, search, k, offset)


def describe_object(session: Session, table: str) -> ObjectDetails:
    with session.connection() as connection, read_only(connection, {"jit": "off"}):
        require_catalog(connection)
        relation = find_relation(connection, table)
        if not (found := read_objects(connection, relation)):
            raise InputError(f"{relation.name} is neither a table nor a view.", "Name one that is.")
        trained = []
        version = found[0].version and find_version(connection, relation, None)
        if version and version.tokens is not None and version.size_bytes is not None:
            model = find_deployed(connection, table)
            judged = stored_evaluations(connection, version.model_id, with_separators=False)
            predicted = {each.column for each in judged}
            trained = [
                ModelColumn(name, kind, tokens, name in predicted, name not in model.columns)
                for name, kind, tokens, _ in model.listed_columns()
            ]
        return ObjectDetails(found[0], list(describe_columns(connection, relation)), trained)


def buckets(session: Session, table: str, version: int | None) -> Table:
    """Return each numeric column's buckets, with their rows at training."""
    with session.connection() as connection:
        require_catalog(connection)
        relation = find_relation(connection, table)
        require_readable(
            connection, relation, chosen := find_version(connection, relation, version)
        )
        found = read_buckets(connection, relation, chosen.version)
    return Table.of_rows(("column", "bucket", "rows"), found)
