"""Tidying cells of text, a column at a time."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from sqldi.ingest.source import CellBatch

# Fixed-width exports pad with NULs.
PADDING = " \t\n\r\0\u00a0\u202f\u3000\ufeff"


def matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def any_match(values: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern)).as_py())


def replaced(values: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(values, pattern, replacement)


def by_distinct(values: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    encoded = values.dictionary_encode()
    return convert(encoded.dictionary).take(encoded.indices)


def normalized(values: pa.Array) -> pa.Array:
    """Make text that looks the same be the same: plain spaces, and accents joined to letters."""
    if pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        return values
    values = replaced(values, "[\u00a0\u202f]", " ")
    apart = pc.fill_null(pc.match_substring_regex(values, r"[\p{Mn}\x{1160}-\x{11ff}]"), False)
    # pyarrow's utf8_normalize does not compose in all releases.
    joined = [unicodedata.normalize("NFC", value) for value in values.filter(apart).to_pylist()]
    return pc.replace_with_mask(values, apart, pa.array(joined, pa.string()))


def tidy_batch(batch: CellBatch) -> CellBatch:
    """Trim the cells, and drop the rows that are then blank."""
    trimmed = [_trimmed(column) for column in batch.columns]
    batch = replace(batch, columns=trimmed)
    is_filled = pc.not_equal(trimmed[0], "")
    for column in trimmed[1:]:
        if is_filled.false_count == 0:
            break
        is_filled = pc.or_(is_filled, pc.not_equal(column, ""))
    return batch.only(pc.indices_nonzero(is_filled).to_numpy()) if is_filled.false_count else batch


def _trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, PADDING)
