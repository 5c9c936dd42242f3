"""Times that come round again: the clock, and the hours of the week."""

import numpy as np

from sqldi.model.arrays import Doubles, Integers

HOUR = 3600
DAY = 24 * HOUR
WEEK_HOURS = 7 * 24

# Positions count from a Thursday.
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
HOURS = tuple(f"{hour:02}:00 to {hour:02}:59" for hour in range(24))

# With less than this, an hour or a weekday may be missing by chance, or not have come yet.
_ENOUGH_ROWS = 50
_SPAN_FOR_HOURS = 2 * DAY
_SPAN_FOR_WEEKDAYS = 14 * DAY
# An hour or a weekday is rare if a usual one has this many times its rows.
_RARE_RATIO = 10


def on_clock(positions: Doubles, day_start: float) -> Doubles:
    """The same as sqldi._on_clock."""
    in_day = positions - np.floor(positions / DAY) * DAY
    # Rounded, so that one moment has one position, whichever time zone it was written in.
    turned: Doubles = np.rint(in_day * 1e6) / 1e6 + np.where(in_day < day_start, DAY, 0)
    return turned


def week_hours(positions: Doubles) -> Integers:
    """The same as in sqldi._position_tokens."""
    hours: Integers = np.floor(positions / HOUR).astype(np.int64) % WEEK_HOURS
    return hours


def around(differences: Doubles, circumference: float) -> Doubles:
    """Return the lengths of the shorter ways round a circle."""
    return np.minimum(differences % circumference, -differences % circumference)


def bustle(times: Doubles, seen: Doubles, rows: Integers) -> Doubles:
    """Return how many rows there are around each of some times of day."""
    return np.exp(-around(times[:, None] - seen, DAY) / (2 * HOUR)) @ rows


def week_tokens(rows: Integers, span: float) -> tuple[str, ...]:
    """Return a token for each hour of the week: for the time of day, then for the weekday.

    `rows` is by hour of the week. Either part is left out unless the rows vary in it.
    """
    if rows.sum() < _ENOUGH_ROWS:
        return ()
    by_hour = rows.reshape(7, 24).sum(axis=0)
    tokens: list[str] = []
    if span >= _SPAN_FOR_HOURS and np.count_nonzero(by_hour) > 1:
        # An hour without rows counts as the one beside it, so that running late is nothing new.
        tokens += 7 * [
            HOURS[next((h for h in (hour, hour - 1, (hour + 1) % 24) if by_hour[h]), hour)]
            for hour in range(24)
        ]
    days = (np.arange(WEEK_HOURS) - _first_hour(by_hour)) // 24 % 7
    if span >= _SPAN_FOR_WEEKDAYS and len(set(days[rows > 0])) > 1:
        tokens += [_WEEKDAYS[day] for day in days]
    return tuple(tokens)


def _first_hour(by_hour: Integers) -> int:
    """A day begins in the quiet hours. Midnight in UTC would split the working day of Sydney."""
    hours = np.arange(24.0) * HOUR
    busy = bustle(hours, hours + HOUR / 2, by_hour)
    return 0 if busy[0] < 2 * busy.min() else (int(busy.argmin()) + 12) % 24 - 12


def rarity(rows: Integers, nearby_rows: Integers) -> Doubles:
    """Return the logarithm of how much too few rows each hour or weekday has near it, or 0."""
    usual = np.average(rows, weights=rows)
    logarithms: Doubles = np.log(np.maximum(usual / (_RARE_RATIO * nearby_rows), 1))
    return logarithms
