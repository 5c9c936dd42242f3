"""What a sample of a column's values suggests about it."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.model.arrays import Doubles, Tokens, without_blanks

# Longer values are cut to this many characters before they are judged.
SAMPLED_CHARACTERS = 300

# In fewer values than this, having no duplicate may well be chance.
_ENOUGH_FOR_UNIQUE = 20
_ENOUGH_FOR_DISTRIBUTION = 50

# An element in an array's text, which may have been cut off.
_ELEMENT = re.compile(r'[{,](?:"((?:[^"\\]|\\.)*)(?:"|\\?$)|([^,{}"]+))', re.DOTALL)
_ARRAYS_EXAMINED = 10_000
_LONGEST_MEAN_LABEL = 40


@dataclass(frozen=True)
class Evidence:
    is_unique: bool = False
    is_prose: bool = False
    is_whole: bool = False
    is_serial: bool = False
    is_flag: bool = False
    is_spread_like_codes: bool = False
    has_short_labels: bool = False


def examine_strings(name: str, sample: Tokens) -> Evidence:
    values = without_blanks(sample).drop_null()
    return Evidence(is_unique=_is_unique(name, sample), is_prose=_is_prose(values))


def examine_numbers(name: str, sample: Tokens, source_rows: int) -> Evidence:
    values = sample.drop_null()
    if not pc.all(pc.match_substring_regex(values, r"^-?[0-9]+$")).as_py():
        return Evidence()
    numbers = values.cast(pa.float64()).to_numpy()
    return Evidence(
        is_unique=_is_unique(name, sample),
        is_whole=True,
        is_serial=bool(np.ptp(numbers) < 1.5 * source_rows),
        is_flag=np.array_equal(np.unique(numbers), [0, 1]),
        is_spread_like_codes=_is_spread_like_codes(numbers),
    )


def examine_arrays(sample: Tokens) -> Evidence:
    arrays = sample.drop_null()
    labels = [
        quoted or bare
        for array in arrays[:: len(arrays) // _ARRAYS_EXAMINED + 1].tolist()
        for quoted, bare in _ELEMENT.findall(array)
        if bare != "NULL"
    ]
    if not labels:
        return Evidence()
    is_short = sum(map(len, labels)) <= _LONGEST_MEAN_LABEL * len(labels)
    # Labels that hardly come back, such as e-mail addresses, would add only noise to their rows.
    come_back = len(set(labels)) <= len(labels) / 2
    are_flags = set(labels) <= {"t", "f"}
    return Evidence(
        is_whole=all(label.isdecimal() for label in labels),
        has_short_labels=is_short and come_back and not are_flags,
    )


def _is_unique(name: str, sample: Tokens) -> bool:
    count = len(sample) - sample.null_count
    enough = 1 if name.lower() == "id" else _ENOUGH_FOR_UNIQUE
    return bool(
        count >= max(enough, 0.9 * len(sample)) and pc.count_distinct(sample).as_py() == count
    )


def _is_prose(values: Tokens) -> bool:
    # However long, a value that keeps coming back is a label.
    if pc.count_distinct(values).as_py() <= len(values) / 2:
        return False
    words = pc.mean(pc.count_substring_regex(values, r"\S+")).as_py()
    characters = pc.mean(pc.utf8_length(values)).as_py()
    unspaced = pc.mean(
        pc.count_substring_regex(values, r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
    ).as_py()
    return bool(words >= 5 or unspaced >= 15 or characters >= SAMPLED_CHARACTERS / 2)


def _is_spread_like_codes(numbers: Doubles) -> bool:
    """Tell whether n and n + 1 are both in use but have nothing to do with each other.

    A measurement has about as many rows at n as at n + 1, unless people round it, and that shows
    in the last digit. Values that are far apart, such as the lengths of routes, prove nothing.
    """
    distinct, rows = np.unique(numbers, return_counts=True)
    adjacent = np.diff(distinct) == 1
    if len(distinct) < _ENOUGH_FOR_DISTRIBUTION or distinct[0] < 0 or adjacent.mean() < 0.5:
        return False
    here, after = rows[:-1][adjacent], rows[1:][adjacent]
    # Chi-squared with one degree of freedom, whose median by chance alone is 0.45.
    is_erratic = np.median((here - after) ** 2 / (here + after)) > 2
    digit_shares = np.bincount((numbers % 10).astype(np.int64), minlength=10) / len(numbers)
    is_rounded = digit_shares.max() > 0.2 or digit_shares[::5].sum() > 0.3
    return bool(is_erratic and not is_rounded)
