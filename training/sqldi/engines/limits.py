"""Refusing a table whose distinct values cannot be held, as soon as that is certain."""

import math

from sqldi.errors import InputError
from sqldi.model.budget import MEBIBYTE, Budget
from sqldi.model.columns import Kind
from sqldi.model.counts import TableCounts
from sqldi.spelling import option


def require_room_to_count(counts: TableCounts, budget: Budget, expected_rows: int) -> None:
    needs = {column: tokens.peak_bytes for column, tokens in counts.unbounded().items()}
    if sum(needs.values()) <= budget.counting_bytes:
        return
    column = max(needs, key=needs.__getitem__)
    distinct = counts.unbounded()[column].distinct_so_far
    # As if new values went on arriving at the rate so far, which they seldom do.
    at_most = Budget.limit_for_vocabulary(
        sum(needs.values()) * max(expected_rows, counts.rows) // counts.rows
    )
    things, remedy = "words", "Leave it out"
    if column.kind is not Kind.TEXT:
        things = "values"
        remedy = f"Name it in {option('key')}, whose values can be any number, leave it out"
    raise InputError(
        f"The distinct values do not fit in {budget.limit // MEBIBYTE:,} MB of memory: column "
        f'"{column.name}" has {distinct:,} {things} or more in the first {counts.rows:,} rows.',
        f"{remedy} with {option('ignore')}, or raise {option('memory')}; "
        f"{math.ceil(at_most / (1024 * MEBIBYTE))}GB should be enough.",
    )
