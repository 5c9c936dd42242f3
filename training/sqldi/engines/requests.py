"""From what a user asks for to the options of a run, and to whether one is needed."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from sqldi.options import COLUMN_SETTINGS, TrainOptions, TrainRequest, has_skipgram
from sqldi.pg.relation import Relation, describe_columns
from sqldi.pg.session import Connection
from sqldi.spelling import option
from sqldi.store.health import read_health

_STORED = """
SELECT version, is_deployed,
       sqldi._renamed_options(options, sqldi._current_names(object, option_columns)),
       ARRAY(SELECT column_name::text FROM sqldi._lost_columns(object) WHERE NOT is_renamed),
       ARRAY(SELECT sqldi._related_name(sqldi._current_related(related, related_ids), name)
             FROM jsonb_path_query(related, 'strict $.asked[*]', silent => true) AS name)
FROM sqldi._listed_models WHERE object = %s::oid
ORDER BY is_deployed DESC, version DESC LIMIT 1
"""


class Need(Enum):
    NOTHING = auto()
    REFRESH = auto()
    TRAINING = auto()


@dataclass(frozen=True)
class Resolved:
    options: TrainOptions
    need: Need = Need.TRAINING
    # The version whose options were looked at.
    version: int | None = None
    # Says which stored options apply, if any do.
    notice: str | None = None


def resolve(connection: Connection, relation: Relation, request: TrainRequest) -> Resolved:
    """Start from the options of the deployed version, or else of the latest."""
    request = request.with_stored_names(describe_columns(connection, relation))
    found = connection.execute(_STORED, [relation.oid]).fetchone()
    if found is None:
        return Resolved(request.applied_to(TrainOptions()))
    version, is_deployed, fields, lost_columns, paths = found
    # Paths are kept under their present names. One whose table has gone can be followed no more.
    stored = TrainOptions.from_mapping(fields | {"follow_paths": list(filter(None, paths))})
    remembered = {} if request.reset_options else _remembered(stored, lost_columns)
    options = request.applied_to(TrainOptions.from_mapping(remembered))

    need = Need.TRAINING
    if request.if_needed and is_deployed and options.choices() == stored.choices():
        (health,) = read_health(connection, [relation])
        if health.is_ok and health.changed_share is not None:
            need = Need.NOTHING
        elif health.status != "broken":
            need = Need.REFRESH

    asked = request.applied_to(TrainOptions()).choices()
    kept = [
        option(name, value) for name, value in options.choices().items() if value != asked.get(name)
    ]
    notice = (
        f"Starting from the options of version {version}: {' '.join(kept)}. "
        f"To start afresh, give {option('reset_options', True)}."
    )
    return Resolved(options, need, version, notice if kept else None)


def _remembered(stored: TrainOptions, lost_columns: list[str]) -> dict[str, Any]:
    """A column whose type has changed may no longer suit its kind or its settings."""
    kinds = {name: kind for name, kind in stored.given_kinds().items() if name not in lost_columns}
    choices = stored.with_kinds(kinds).choices()
    for name in COLUMN_SETTINGS:
        choices[name] = {n: v for n, v in choices.get(name, {}).items() if n not in lost_columns}
    choices["predict"] = [name for name in stored.predict if name not in lost_columns]
    if not has_skipgram():
        choices.pop("epochs", None)
    return choices | {"memory": stored.memory}
