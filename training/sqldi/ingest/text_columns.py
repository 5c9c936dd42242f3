"""A DataFrame's columns of text that hold numbers or dates, read as a text file's would be."""

import pyarrow as pa
import pyarrow.compute as pc

from sqldi.errors import InputError
from sqldi.ingest.cells import PADDING
from sqldi.ingest.columns import Conversion, TypeChooser
from sqldi.ingest.options import LoadOptions
from sqldi.ingest.profile import Profile
from sqldi.ingest.source import InputTable

_GLANCE_CELLS = 200
_LONGEST_FIGURE = 100
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


def conversion_of(
    name: str, column: pa.ChunkedArray, notices: list[str], *, is_wanted: bool
) -> Conversion | None:
    """Whole numbers that are all there were most likely made text on purpose, as codes."""
    is_coded = pa.types.is_dictionary(column.type)
    if (column.type.value_type if is_coded else column.type) not in _TEXT_TYPES:
        return None
    profile = Profile(name, None, None, LoadOptions(), infer=True)
    source = InputTable(headers=[name], batches=lambda: iter(()), likely_readings={".": "."})
    try:
        for part in (column[:_GLANCE_CELLS], column):
            cells = _trimmed(part).unique()
            if (
                not profile.readings
                or (pc.max(pc.binary_length(cells)).as_py() or 0) > _LONGEST_FIGURE
            ):
                return None
            profile.add(cells, lambda _: "a row")
        found = TypeChooser([profile], source).choose(profile)
    except InputError as doubt:
        notices.append(f"{name} stays text. {doubt.message}")
        return None
    is_code = found.sql_type in ("integer", "bigint") and profile.numbers["."].is_plain
    if found.sql_type in ("text", "boolean") or (is_code and not (found.null_words or is_wanted)):
        return None
    missing = "".join(f", {word!r} as missing" for word in found.null_words if word)
    notices.append(f"{name} is text in the frame, and was read as {found.sql_type}{missing}.")
    return found


def converted(column: pa.ChunkedArray | pa.Array, conversion: Conversion) -> pa.Array:
    cells = _trimmed(column)
    return conversion(pc.if_else(pc.equal(cells, ""), None, cells))


def _trimmed(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(pa.int32(), pa.string()))
    cells = pc.utf8_trim(column.cast(pa.string()), PADDING)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
