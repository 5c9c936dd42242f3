"""What the rows of some values hold, column by column, and how much that counts in a score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqldi.model.arrays import Doubles
from sqldi.query.deployed import Deployed, TrainedColumn

_PARTS = """
SELECT place - 1, source_column, product, rows, only_value, tokens, shares, usual_shares, products
FROM sqldi._column_parts($1::oid, $2, $3::text[], $4, $5::bigint[], $6::integer, $7::integer)
"""
_USUAL = """
SELECT * FROM sqldi._usual_shares($1::oid, sqldi._resolve($1::oid, $2))
WHERE usual_share IS NOT NULL
"""
_RANKS = """
SELECT column_name, token, (sum(rows) OVER upwards - rows)::float8 / total,
       sum(rows) OVER upwards::float8 / total
FROM (SELECT *, nullif(sum(rows) OVER (PARTITION BY column_name), 0) AS total
      FROM sqldi.buckets WHERE object = $1::oid AND deployed) AS bucket
WHERE total IS NOT NULL WINDOW upwards AS (PARTITION BY column_name ORDER BY bucket)
"""
# A token that a sample shows less often than this is noise.
_LEAST_IN_A_SAMPLE = 5


class Held(NamedTuple):
    token: str
    # Its share of the value's rows, and of all trained rows.
    share: float
    usual: float
    product: float


@dataclass(frozen=True)
class Holding:
    """One column, in the rows of one value."""

    column: str
    # The inner product of the probe and this column's part of the value's vector.
    product: float
    rows: int
    # What all of the rows have, if they agree.
    value: str | None
    # The tokens that count most in the product, whether for or against, by their text.
    tokens: dict[str, Held]


def holdings(
    model: Deployed,
    column: TrainedColumn,
    values: Sequence[Sequence[str]],
    probe: Doubles | None,
    most_tokens: int,
    most_rows: int | None = None,
) -> list[dict[str, Holding]]:
    """Each value is given as its tokens. Without a probe, it has one, and is its own probe."""
    tokens = [token for value in values for token in value]
    places = [place for place, value in enumerate(values, 1) for _ in value]
    probes = None if probe is None else f'{{"{probe[:-1].tolist()}"}}'
    found: list[dict[str, Holding]] = [{} for _ in values]
    params = [model.relation.oid, column.name, tokens, probes, places, most_tokens, most_rows]
    for place, name, product, rows, value, *lists in model.query(_PARTS, *params):
        held = list(map(Held, *(each or () for each in lists)))
        if most_rows and rows > most_rows / 2:
            held = [each for each in held if each.share * rows >= _LEAST_IN_A_SAMPLE]
        found[place][name] = Holding(name, product, rows, value, {h.token: h for h in held})
    return found


def usual_shares(model: Deployed, column: TrainedColumn) -> dict[str, float]:
    """Return how much of what sets a row apart is each column's, over the whole table."""
    return dict(model.query(_USUAL, model.relation.oid, column.name))


def bucket_ranks(model: Deployed) -> dict[tuple[str, str], tuple[float, float]]:
    """For a column and a bucket, return the share of its values below it, and up to its end."""
    rows = model.query(_RANKS, model.relation.oid)
    return {(name, token): (low, high) for name, token, low, high in rows}
