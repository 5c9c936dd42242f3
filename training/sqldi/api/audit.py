"""Finding the cells of a table that are probably wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from sqldi.api.questions import condition_of, deployed_model
from sqldi.api.session import Session
from sqldi.api.tables import find_table
from sqldi.api.values import Params, Table, whole_number
from sqldi.engines.requests import resolve
from sqldi.errors import InputError
from sqldi.names import find_column
from sqldi.options import ALL_COLUMNS, TrainRequest
from sqldi.pg.relation import Relation, describe_columns
from sqldi.pg.session import Connection, fetch_row, read_only
from sqldi.query import predictions
from sqldi.query.deployed import find_deployed
from sqldi.spelling import command, option

_FIELDS = ("key", "column_name", "value", "expected", "surprise", "reason")
_STANDING = """
SELECT sqldi._has_model(oid), sqldi._owns(oid), relowner::regrole::text
FROM pg_class WHERE oid = %s::oid
"""


@dataclass(frozen=True)
class Audit:
    """A checked request. Show `notice`, and train with `training`, before `suspect_cells`."""

    table: str
    k: int
    columns: list[str] | None
    condition: str | None
    notice: str | None
    training: TrainRequest | None


def plan_audit(
    session: Session,
    table: str,
    k: int,
    columns: Sequence[str] | None = None,
    where: str | None = None,
    params: Params = None,
) -> Audit:
    """Refuse a mistake before any training. Without `columns`, all labels and numbers count."""
    relation, k = find_table(session, table), whole_number("k", k, least=0)
    with session.connection() as connection, read_only(connection, {}):
        wanted = None if columns is None else _stored_names(connection, relation, columns)
        condition = condition_of(connection, relation, where, params)
        return Audit(
            relation.identifier.as_string(),
            k,
            wanted,
            condition.as_string() if condition else None,
            *_preparation(connection, relation, wanted),
        )


def suspect_cells(session: Session, audit: Audit) -> Table:
    """Return the most surprising cells, worst first."""
    with deployed_model(session, audit.table) as model:
        found = predictions.suspect_cells(model, audit.k, audit.columns, audit.condition)
    return Table.of_rows(_FIELDS, found)


def _stored_names(connection: Connection, relation: Relation, given: Sequence[str]) -> list[str]:
    names = list(describe_columns(connection, relation))
    if not (wanted := [find_column(name, names) or name for name in given]):
        raise InputError("No column is named.", f"Name some, or leave out {option('columns')}.")
    if unknown := [name for name in wanted if name not in names]:
        guess = "".join(f"Did you mean {x}? " for x in get_close_matches(unknown[0], names, 1))
        raise InputError(
            f'{relation.name} has no column "{unknown[0]}".',
            f"{guess}Its columns are {', '.join(names)}.",
        )
    return wanted


def _preparation(
    connection: Connection, relation: Relation, wanted: list[str] | None
) -> tuple[str | None, TrainRequest | None]:
    has_model, is_owner, owner = fetch_row(connection, _STANDING, [relation.oid])
    stored = resolve(connection, relation, TrainRequest()).options
    predicted: list[str] = []
    lack = f"{relation.name} has no deployed model"
    if has_model:
        trained = find_deployed(connection, relation.identifier.as_string()).usable_columns
        able = [c.name for c in trained if c.kind(c.name).is_predictable]
        unable = [c.name for c in trained if c.name not in able and c.name in (wanted or [])]
        if unable or not (able or wanted):
            raise InputError(
                f'Column "{unable[0]}" cannot be audited, because it is the key, text or a set.'
                if unable
                else f"The model of {relation.name} has no labels or numbers to audit.",
                f"If a column holds labels, name it in {option('categorical')} of "
                f"{command('train', relation.name)}.",
            )
        predicted = [name for name in able if stored.predicts(name)]
        if not (missing := [name for name in wanted or able if name not in predicted]):
            return None, None
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        lack = f"The model of {relation.name} does not predict {', '.join(missing[:3])}{more}"
    predict = list(dict.fromkeys([*stored.predict, *wanted])) if wanted else [ALL_COLUMNS]
    how = option("predict", predict)
    if is_owner:
        return f"{lack}, so a new version is trained with {how}.", TrainRequest(
            [{"predict": predict}]
        )
    ask = f"Ask its owner, {owner}, for {command('train', relation.name)} with {how}."
    if predicted and not wanted:
        return f"{lack}, so only the others are audited. {ask}", None
    raise InputError(f"{lack}, and only its owner can train one that does this.", ask)
