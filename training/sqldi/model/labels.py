"""The tokens of buckets: readable, and unique within a column. Nothing ever parses them."""

import math
from decimal import MAX_PREC, Context, Decimal

import numpy as np

from sqldi.model.buckets import Buckets
from sqldi.model.columns import Scale
from sqldi.model.kinds.base import Column
from sqldi.model.week import DAY

_EXACT = Context(prec=MAX_PREC)


def bucket_labels(column: Column, buckets: Buckets) -> list[str]:
    lows, highs = buckets.lows.tolist(), buckets.highs.tolist()
    edges = {edge for edge in (*lows, *highs) if not math.isnan(edge)}
    # The shortest style that tells all edges apart. The last one always does.
    for describe in (position_label, _precise, _bare):
        names = {edge: describe(column, edge) for edge in edges}
        if len(set(names.values())) == len(edges):
            break

    def label(number: int, low: float, high: float) -> str:
        if math.isnan(low):
            return f"(empty bucket {number})"
        return names[low] if low == high else f"{names[low]} to {names[high]}"

    return list(map(label, range(1, len(lows) + 1), lows, highs))


def position_label(column: Column, position: float) -> str:
    if column.scale is not Scale.NUMBER:
        return _moment(column.scale, round(position), 0)
    if column.origin is None and abs(position) < 1e6:
        return f"{position:.7g}"
    return _precise(column, position)


def _precise(column: Column, position: float) -> str:
    if column.scale is not Scale.NUMBER:
        return _moment(column.scale, *divmod(round(position * 1e6), 10**6))
    if column.origin is not None:
        return f"{_EXACT.add(column.origin, Decimal(_bare(column, position))):f}"
    return _bare(column, position)


def _bare(_column: Column, position: float) -> str:
    return repr(position).removesuffix(".0")


def _moment(scale: Scale, seconds: int, microseconds: int) -> str:
    if scale is Scale.INTERVAL and seconds < 0:
        return "-" + _moment(scale, *divmod(-seconds * 10**6 - microseconds, 10**6))
    days, in_day = divmod(seconds, DAY)
    clock = f"{in_day // 3600:02}:{in_day // 60 % 60:02}:{in_day % 60:02}"
    if microseconds:
        clock += f".{microseconds:06}".rstrip("0")
    if scale is Scale.TIME:
        return clock
    if scale is Scale.INTERVAL:
        return f"{days}d {clock}" if days else clock
    # Unlike datetime, NumPy reaches all of PostgreSQL's years.
    date = str(np.datetime64(days, "D"))
    return date if scale is Scale.DATE else f"{date} {clock}"
