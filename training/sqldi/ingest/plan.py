"""The first pass over a source, which checks every row and decides the columns."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sqldi.errors import InputError
from sqldi.ingest.body import only_data
from sqldi.ingest.cells import PADDING
from sqldi.ingest.columns import Conversion, TypeChooser
from sqldi.ingest.delimited import read_delimited
from sqldi.ingest.design import BaseType, TableColumn, check_columns, family, match_columns
from sqldi.ingest.exact import InFull
from sqldi.ingest.options import FLOAT_TYPES, LoadOptions
from sqldi.ingest.parquet import read_parquet
from sqldi.ingest.profile import Profile
from sqldi.ingest.source import CellBatch, InputTable, shown
from sqldi.names import column_names, find_column
from sqldi.spelling import option
from sqldi.threads import ahead

_TEXT_OPTIONS = ("delimiter", "encoding")
_LINE_OPTIONS = ("header_line", "first_line", "last_line")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"%PDF": "a PDF document",
    b"\xfd7zX": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"BZh9": "compressed with bzip2",
    b'[{"': "JSON",
    b'{"': "JSON",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"```": "wrapped in a Markdown code fence",
}


@dataclass(frozen=True)
class PlannedColumn:
    position: int
    header: str
    name: str
    conversion: Conversion
    is_empty: bool
    # The column that the values must fit, if the table keeps its design.
    target: TableColumn | None

    @property
    def sql_type(self) -> str:
        return self.target.sql_type if self.target else self.conversion.sql_type


@dataclass(frozen=True)
class LoadPlan:
    source: InputTable
    columns: list[PlannedColumn]
    rows: int

    def converted(self) -> Iterator[tuple[CellBatch, pa.RecordBatch]]:
        """Read the source again, as text that PostgreSQL takes for the chosen types."""
        names = [column.name for column in self.columns]
        for batch in self.source.batches():
            yield batch, pa.record_batch([self._cells(batch, c) for c in self.columns], names=names)

    def sighting(self, batch: CellBatch, index: int, column: PlannedColumn) -> str:
        value = batch.columns[column.position][index].as_py()
        return f"{_place(self.source.unit, batch.line_of, index)} has {shown(value)}"

    def _cells(self, batch: CellBatch, column: PlannedColumn) -> pa.Array:
        cells = column.conversion(batch.columns[column.position])
        if not column.target or not column.target.base.rule:
            return cells
        # Floats that were stored as this very type fit it, and are slow to check.
        if column.conversion.sql_type == column.sql_type in FLOAT_TYPES:
            return cells
        held = column.target.base.rule(cells)
        if held.null_count > cells.null_count:
            index = pc.index(pc.and_(held.is_null(), cells.is_valid()), True).as_py()
            raise column.target.misfit(self.sighting(batch, index, column))
        return held


def open_source(given: Path | pa.Table, options: LoadOptions) -> InputTable:
    """Choose the reader by the file's first bytes, since its name may mislead."""
    if not isinstance(given, Path):
        from sqldi.ingest.frames import read_frame

        _refuse_options(options, (*_TEXT_OPTIONS, *_LINE_OPTIONS, "sheet"), "a DataFrame")
        return read_frame(given)
    start = b"" if given.is_dir() else _first_bytes(given)
    if given.is_dir() or start.startswith(b"PAR1\x15") or given.suffix.lower() == ".parquet":
        _refuse_options(options, (*_TEXT_OPTIONS, *_LINE_OPTIONS, "sheet"), "Parquet")
        return read_parquet(given)
    if start.startswith(b"PK\x03\x04"):
        from sqldi.ingest.workbook import read_workbook  # openpyxl is slow to import.

        _refuse_options(options, _TEXT_OPTIONS, "a workbook")
        return only_data(read_workbook(given, options), options)
    for signature, description in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise InputError(
                f"The file is {description}.", "Save it as plain CSV, TSV, Parquet or xlsx."
            )
    _refuse_options(options, ["sheet"], "a text file")
    return only_data(read_delimited(given, options), options)


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def make_plan(
    source: InputTable,
    options: LoadOptions,
    reserved: Collection[str],
    design: Sequence[TableColumn] | None,
    progress: Callable[[float], None],
) -> LoadPlan:
    """`design` has the columns that the data must fit. Without it, the data chooses them."""
    names = source.headers if source.keeps_headers else column_names(source.headers, reserved)
    targets = {} if design is None else _targets(source, names, design)
    names = [targets[i].name if i in targets else name for i, name in enumerate(names)]
    demanded = _demanded_types(source.headers, names, options)
    if design is None:
        options.check_types()
    own_types = source.own_types
    profiles = [
        _new_profile(
            name, own_types[i] if own_types else None, demanded.get(i), targets.get(i), options
        )
        for i, name in enumerate(names)
    ]
    if own_types:
        source = _trimming(source, [profile.infers for profile in profiles])
    rows = _profile(source, profiles, options, progress)

    chooser = TypeChooser(profiles, source)
    columns = []
    for position, (header, profile) in enumerate(zip(source.headers, profiles, strict=True)):
        is_empty = profile.infers and not profile.has_values
        target = profile.target
        if is_empty and not header and not target and profile.null_words_seen <= {""}:
            continue
        if design is not None and _is_left_out(profile, position in source.unnamed_index, source):
            continue
        if profile.infers:
            conversion = chooser.choose(profile)
        else:
            conversion = _unparsed(profile, own_types[position] or "text", options)
        if not profile.demanded and conversion.sql_type == "text":
            _remark_on_figures(profile, source.notices)
        if not header and not target and options.header_line != 0 and not own_types:
            source.notices.append(
                f"{profile.name} has no header. If the names are on another line, give "
                f"{option('header_line')}."
            )
        is_open = is_empty and not profile.is_stated and not profile.null_words_seen - {""}
        columns.append(PlannedColumn(position, header, profile.name, conversion, is_open, target))
    return LoadPlan(source, columns, rows)


def _is_left_out(profile: Profile, is_index: bool, source: InputTable) -> bool:
    if profile.target is None:
        check_columns([], [] if is_index else [profile.name])
        source.notices.append("The index was left out, as the table has no column for it.")
    elif profile.target.is_generated:
        source.notices.append(f"{profile.name}: left out, as the table computes it.")
    return profile.target is None or profile.target.is_generated


def _new_profile(
    name: str,
    own_type: str | None,
    stated: str | None,
    target: TableColumn | None,
    options: LoadOptions,
) -> Profile:
    """Values that bring a type of their own are parsed only if they must become another."""
    if target is None:
        converts = stated not in (None, "text", own_type)
    else:
        _check_stated_type(target, stated)
        if target.is_generated:  # Its values are left out, so any will do.
            target = replace(target, base=BaseType("text"))
        converts = family(target.base.name) not in ("text", family(own_type or "text"))
    return Profile(name, stated, target, options, infer=own_type is None or converts)


def _unparsed(profile: Profile, own_type: str, options: LoadOptions) -> Conversion:
    words = options.null_values or ()
    if profile.target is None:
        return Conversion(profile.demanded or own_type, words)
    # pandas turns a column of codes into floats where it has a gap, and 1e+13 is not the code.
    is_code = profile.target.base.is_string and own_type in FLOAT_TYPES
    return Conversion(own_type, words, InFull() if is_code else None)


def _targets(
    source: InputTable, names: list[str], design: Sequence[TableColumn]
) -> dict[int, TableColumn]:
    """Find each column's place in the table. One without a header may yet turn out to be blank."""
    targets = match_columns(design, source.headers, names)
    filled = {column.name for column in targets.values()}
    missing = [column for column in design if column.name not in filled]
    check_columns(
        [column.name for column in missing if not column.fills_itself],
        [
            n
            for i, n in enumerate(names)
            if source.headers[i] and i not in {*targets, *source.unnamed_index}
        ],
    )
    if all(column.is_generated for column in targets.values()) and any(source.headers):
        raise InputError("The table computes all of the data's columns.", "Add one that it stores.")
    if defaulted := [column.name for column in missing if not column.is_generated]:
        source.notices.append(f"{', '.join(defaulted)}: not in the data, so filled by the table.")
    return targets


def _check_stated_type(target: TableColumn, stated: str | None) -> None:
    if stated not in (None, target.sql_type, target.base.name):
        raise InputError(
            f"Column {target.name} is {target.sql_type}, and {option('types')} asks for {stated}.",
            f"Leave that out, or give {option('alter', True)} to change the column.",
        )


def _remark_on_figures(profile: Profile, notices: list[str]) -> None:
    if profile.has_only_figures and profile.has_points:
        notices.append(
            f"{profile.name}: holds numbers, but is text in the source and stays text. To convert "
            f"it, give {option('types', {profile.name: 'numeric'})}."
        )


def _refuse_options(options: LoadOptions, names: Sequence[str], kind: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise InputError(f"{option(name)} does not apply to {kind}.", "Leave it out.")


def _trimming(source: InputTable, wanted: Sequence[bool]) -> InputTable:
    """Trim the columns of a typed source that are to be parsed."""

    def batches() -> Iterator[CellBatch]:
        for batch in source.batches():
            pairs = zip(batch.columns, wanted, strict=True)
            yield replace(batch, columns=[pc.utf8_trim(c, PADDING) if w else c for c, w in pairs])

    numbers = {i for i, own in enumerate(source.own_types) if own not in (None, "text")}
    return replace(source, batches=batches, point_columns=numbers)


def _profile(
    source: InputTable,
    profiles: list[Profile],
    options: LoadOptions,
    progress: Callable[[float], None],
) -> int:
    _check_rows(source.known_rows or 0, options)
    rows = 0
    for batch in ahead(filter(len, source.batches())):
        rows += len(batch)
        _check_rows(rows, options)
        for profile, cells in zip(profiles, batch.columns, strict=True):
            profile.add(cells, partial(_place, source.unit, batch.line_of))
        progress(batch.fraction_read)
    if not rows:
        raise InputError("There are no rows to load.", "Check that the export is complete.")
    return rows


def _place(unit: str, line_of: Callable[[int], int], index: int) -> str:
    return f"{unit} {line_of(index)}"


def _check_rows(rows: int, options: LoadOptions) -> None:
    if rows > options.max_rows:
        raise InputError(
            f"There are more rows than the limit of {options.max_rows:,}.",
            f"Raise it with {option('max_rows')}.",
        )


def _demanded_types(headers: list[str], names: list[str], options: LoadOptions) -> dict[int, str]:
    positions = {label: i for labels in (headers, names) for i, label in enumerate(labels)}
    demanded = {}
    for column, sql_type in options.types.items():
        if (found := column if column in positions else find_column(column, names)) is None:
            raise InputError(
                f"{option('types')} names {column!r}, which is not a column.",
                f"The columns are {', '.join(names)}.",
            )
        demanded[positions[found]] = sql_type
    return demanded
