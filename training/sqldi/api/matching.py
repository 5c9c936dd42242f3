"""Finding the rows, or the spellings, that are the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqldi.api.session import Session
from sqldi.api.tables import full_name, run_sql
from sqldi.api.values import Advance, Table
from sqldi.engines.matching import review
from sqldi.engines.matching.request import MatchRequest
from sqldi.engines.matching.review import Pair as Pair
from sqldi.engines.matching.review import Showing as Showing
from sqldi.engines.matching.run import run_match
from sqldi.pg.session import read_only, require_catalog

_ACTIVITIES = {"read": "Reading rows", "match": "Comparing rows", "write": "Writing the result"}


@dataclass(frozen=True)
class Matched:
    headline: str
    notes: list[str]


def match(session: Session, request: MatchRequest, advance: Advance) -> Matched:
    """Write the table `request.into`, whole or not at all."""
    with session.address() as dsn:
        done = run_match(dsn, request, lambda phase, share: advance(_ACTIVITIES[phase], share))
    things = "rows" if request.column is None else "values"
    clusters = "1 cluster" if done.clusters == 1 else f"{done.clusters:,} clusters"
    return Matched(
        f"Wrote {done.table}: {done.matched:,} of {done.lines:,} {things} have a match, "
        f"in {clusters}.",
        [*done.notes, f"To correct a pair, add it to {done.decisions} and match again."],
    )


def matched_lines(session: Session, result: str) -> Table:
    """Return the lines of a result that share their cluster with another."""
    table = full_name(session, result)
    shared = f"SELECT cluster FROM {table} GROUP BY cluster HAVING count(*) > 1"
    query = f"SELECT * FROM {table} WHERE cluster IN ({shared}) ORDER BY cluster, source, key"
    return run_sql(session, query)


def results(session: Session) -> Table:
    """List the results of matches that the caller owns."""
    with session.connection() as connection:
        return Table.of_rows(("result", "notes"), review.list_results(connection))


def pairs(session: Session, result: str, show: Showing, k: int, offset: int) -> list[Pair]:
    """Return some of a result's likely pairs, each with its two rows and any decision on it."""
    with session.connection() as connection, read_only(connection, {}):
        require_catalog(connection)
        return review.Review(connection, result).pairs(show, k, offset)


def decide(session: Session, result: str, ends: Sequence[str], same: bool | None) -> None:
    """`ends` is a source and its key, and then the other's. None takes a decision back."""
    with session.connection() as connection, connection.transaction():
        require_catalog(connection)
        review.Review(connection, result).decide(ends, same)
