"""A list of people, some of whom are in it several times, with typing errors and blanks."""

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.generators import scaled

_SYLLABLES = [
    first + vowel + last
    for first in ["", *"bcdfghjklmnprstvwz", "br", "ch", "sh", "st"]
    for vowel in "aeiou"
    for last in ["", *"lnrs"]
]
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_REPEATED_SHARE = 0.2
_MISTYPED_SHARE = 0.15
_BLANK_SHARE = 0.05


def entities(rows: int) -> NDArray[np.int64]:
    """Return the person of each row. A fifth of the rows repeat another row's."""
    rng, people = np.random.default_rng(0), round(rows * (1 - _REPEATED_SHARE))
    return rng.permutation(np.append(np.arange(people), rng.integers(people, size=rows - people)))


def people(rng: Generator, scale: float, *, rows: int) -> pa.Table:
    entity = entities(scaled(rows, scale))
    count = int(entity.max()) + 1
    first, last, street, city = (_names(rng, n, count) for n in (3000, 50_000, 20_000, 2000))
    houses, mailboxes = rng.integers(1, 200, count), rng.integers(100, size=count)
    days = np.datetime64("1940-01-01") + rng.integers(365 * 65, size=count)
    facts = {
        "first_name": first,
        "surname": last,
        "born": days.astype(str).tolist(),
        "address": [f"{n} {name} street" for n, name in zip(houses, street, strict=True)],
        "city": city,
        "email": [
            f"{a[0]}{b}{n}@example.org" for a, b, n in zip(first, last, mailboxes, strict=True)
        ],
    }
    written = {name: _written(rng, [values[n] for n in entity]) for name, values in facts.items()}
    return pa.table({"id": np.arange(len(entity)), **written})


def _names(rng: Generator, distinct: int, count: int) -> list[str]:
    """The commonest surname is that of about one person in a hundred."""
    parts = rng.choice(_SYLLABLES, (distinct, 3))
    names = ["".join(each[: 2 + place % 2]) for place, each in enumerate(parts)]
    weights = 1 / (np.arange(distinct) + 10)
    return [names[n] for n in rng.choice(distinct, count, p=weights / weights.sum())]


def _written(rng: Generator, cells: list[str]) -> pa.Array:
    for row in np.flatnonzero(rng.random(len(cells)) < _MISTYPED_SHARE):
        cells[row] = _mistyped(cells[row], *rng.integers(1 << 30, size=3).tolist())
    return pa.array(cells, pa.string(), mask=rng.random(len(cells)) < _BLANK_SHARE)


def _mistyped(text: str, kind: int, place: int, key: int) -> str:
    """Drop, double, replace or swap a character."""
    place %= len(text)
    before, own, after = text[:place], text[place], text[place + 1 :]
    other = str(key % 10) if own.isdigit() else _LETTERS[key % len(_LETTERS)]
    return before + (after, own + own + after, other + after, after[:1] + own + after[1:])[kind % 4]
