"""What a version's predictors have stored about themselves: their figures, and their counts."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from psycopg import RawCursor, sql

from sqldi.model.kinds import KINDS, Column
from sqldi.model.prediction.sources import MISSING
from sqldi.model.prediction.votes import NEW
from sqldi.model.week import DAY
from sqldi.pg.session import Connection

_MOST_CODES = 200
# Positions count from a Thursday.
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")

_COLUMNS = """
SELECT column_id, column_name::text, kind FROM sqldi._readable_columns WHERE model_id = $1
"""
_RANGE = """
SELECT sqldi._range_text($3, $4, column_type, sqldi._type_modifier(object, column_name), origin)
FROM sqldi._readable_columns WHERE model_id = $1 AND column_id = $2
"""
_PREDICTORS = "SELECT column_id, definition, evaluation FROM {predictors} AS p ORDER BY 1"
_VOTES = """
SELECT code, rows, outcomes, outcome_rows FROM {votes} AS v
WHERE column_id = $1 AND source = $2 ORDER BY rows DESC, code LIMIT $3
"""
_CODES = "SELECT code, token, rows FROM {codes} AS c WHERE column_id = $1 AND code = ANY ($2)"


@dataclass(frozen=True)
class Separator:
    """A column that tells a predicted one's values apart, with its most telling count."""

    source_column: str
    # The share of the uncertainty that it removes alone.
    strength: float
    source_value: str
    value: str
    rows: int
    agreeing_rows: int
    overall_share: float
    fact: str


@dataclass(frozen=True)
class StoredPredictor:
    column_id: int
    column: Column
    definition: dict[str, Any]
    evaluation: dict[str, Any]


@dataclass(frozen=True)
class _Count:
    term: dict[str, Any]
    code: int
    outcome: int
    rows: int
    agreeing_rows: int
    overall_share: float

    @property
    def evidence(self) -> float:
        """The log of how much likelier the rows are by their own share than by that of all."""
        own, overall = self.agreeing_rows / self.rows, self.overall_share
        if own <= overall:
            return 0
        against = (1 - own) * math.log((1 - own) / (1 - overall)) if own < 1 else 0
        return self.rows * (own * math.log(own / overall) + against)


class Predictors:
    def __init__(
        self, connection: Connection, model_id: UUID, parts: Mapping[str, sql.SQL]
    ) -> None:
        self._connection = connection
        self._model_id = model_id
        self._parts = parts
        self.columns = {
            column_id: KINDS[kind](name)
            for column_id, name, kind in self._query(_COLUMNS, model_id)
        }
        self.stored = [
            StoredPredictor(column_id, self.columns[column_id], *rest)
            for column_id, *rest in (self._query(_PREDICTORS) if "predictors" in parts else [])
        ]

    def token(self, column_id: int, code: int) -> str:
        return str(self._query(_CODES, column_id, [code])[0][1])

    def separators(self, target: StoredPredictor) -> list[Separator]:
        """Return the strongest first."""
        strengths = target.evaluation["strengths"]
        found = []
        for source in sorted(strengths, key=strengths.__getitem__, reverse=True):
            best = max(self._counts(target, int(source)), key=lambda c: c.evidence, default=None)
            if best is not None and best.evidence:
                found.append(self._separator(target, strengths[source], best))
        return found

    def _counts(self, target: StoredPredictor, column_id: int) -> Iterator[_Count]:
        """A number's outcomes count as two here: its lower half, 0, and its upper half, 1."""
        definition = target.definition
        for number, source in enumerate(definition["sources"], 1):
            term = definition["terms"][source["terms"][0] - 1]
            if len(source["terms"]) > 1 or term["column_id"] != column_id:
                continue
            votes = self._query(_VOTES, target.column_id, number, _MOST_CODES)
            if target.column.has_buckets:
                middle = _last_of_lower_half(definition)
                overall = {1: sum(definition["bucket_rows"][middle:])}
                votes = [
                    (code, rows, [1], [sum(n for o, n in zip(*vote, strict=True) if o > middle)])
                    for code, rows, *vote in votes
                ]
            else:
                listed = {outcome for _, _, outcomes, _ in votes for outcome in outcomes} - {NEW}
                wanted = [positive] if (positive := target.evaluation.get("positive")) else listed
                overall = {c: n for c, _, n in self._query(_CODES, target.column_id, [*wanted])}
            for code, rows, outcomes, counts in votes:
                for outcome, agreeing in zip(outcomes, counts, strict=True):
                    if outcome in overall:
                        share = overall[outcome] / definition["rows"]
                        yield _Count(term, code, outcome, rows, agreeing, share)

    def _separator(self, target: StoredPredictor, strength: float, count: _Count) -> Separator:
        source = self.columns[count.term["column_id"]]
        if target.column.has_buckets:
            cut = target.definition["cuts"][_last_of_lower_half(target.definition) - 1]
            value = self._range(target.column_id, cut, None)
        else:
            value = self.token(target.column_id, count.outcome)
        held = self._held(source, count.term, count.code)
        fact = (
            f"{_percent(count.agreeing_rows / count.rows)} of the {count.rows:,} rows with "
            f"{source.name} {held} say {value}, against {_percent(count.overall_share)} of all"
        )
        counts = count.rows, count.agreeing_rows, count.overall_share
        return Separator(source.name, strength, held, value, *counts, fact)

    def _held(self, column: Column, term: dict[str, Any], code: int) -> str:
        if code == MISSING:
            return "missing"
        if (cuts := term["cuts"]) is None:
            token = self.token(term["column_id"], code)
            return token if column.has_labels else f"holding {token}"
        if term["period"] == DAY:
            return f"in the hour from {code - 1:02}:00 UTC"
        if term["period"]:
            return f"on a {_WEEKDAYS[code - 1]}"
        return self._range(term["column_id"], *[None, *cuts, None][code - 1 : code + 1])

    def _range(self, column_id: int, low: float | None, high: float | None) -> str:
        return str(self._query(_RANGE, self._model_id, column_id, low, high)[0][0])

    def _query(self, query: str, *params: object) -> list[tuple[Any, ...]]:
        with RawCursor(self._connection) as cursor:
            return cursor.execute(sql.SQL(query).format(**self._parts), params).fetchall()


def _last_of_lower_half(definition: dict[str, Any]) -> int:
    rows = definition["bucket_rows"]
    return min(range(1, max(len(rows), 2)), key=lambda n: abs(2 * sum(rows[:n]) - sum(rows)))


def _percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    digits = next((n for n in range(8) if 0 < round(100 * share, n) < 100), 0)
    return f"{share:.{digits}%}"
