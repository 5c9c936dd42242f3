"""CSV and its relatives: finding the delimiter, and reading the rows in batches."""

import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqldi.decoding import choose_encoding, open_text
from sqldi.errors import InputError
from sqldi.ingest.cells import PADDING, tidy_batch
from sqldi.ingest.dialect import Dialect, Lines
from sqldi.ingest.footers import MOST_FOOTER_ROWS, footer_start
from sqldi.ingest.layout import SAMPLE_ROWS, Heading, find_heading
from sqldi.ingest.options import MAX_ROW_BYTES, LoadOptions
from sqldi.ingest.source import (
    BATCH_BYTES,
    CellBatch,
    InputTable,
    RaggedRowError,
    Row,
    check_width,
)
from sqldi.spelling import option

# The delimiter and the header are looked for in this many lines.
_HEAD_LINES = 10_000
_DELIMITERS = ",;\t|"
_LIKELY_READINGS = {",": {".": ".", ",": "."}, "\t": {".": "."}, "|": {".": "."}}

# DOS ends a file with the last of these.
_BLANK = PADDING + "\x1a"


def read_delimited(path: Path, options: LoadOptions) -> InputTable:
    notices: list[str] = []
    with _opened(path) as (file, _):
        encoding = choose_encoding(file, options.encoding, notices)
        with open_text(file, encoding) as text:
            head = _take(Lines(text, options.last_line), _HEAD_LINES + (options.header_line or 0))
    first = head[0] if head else ""
    if "\0" in first[:1000].rstrip("\0\r\n"):
        raise InputError("The file is not text.", "Give a CSV, TSV, Parquet or xlsx file.")
    declared = re.fullmatch(r'"?sep=([ -~\t])"?[\r\n]+', first)
    start = 2 if declared else 1
    delimiter = options.delimiter or (declared and declared[1])
    dialect = Dialect(delimiter or _find_delimiter(head, start, path, options), options.quotes)
    rows = _sample(dialect, head, start, options)
    heading = _fit_trailing_delimiters(find_heading(rows, options, "line", notices), rows)
    check_width(len(heading.headers))
    return InputTable(
        headers=heading.headers,
        batches=partial(_batches, path, encoding, dialect, heading, options.last_line),
        unit="line",
        likely_readings=_LIKELY_READINGS.get(dialect.delimiter, {}),
        notices=notices,
    )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[io.BufferedIOBase, Callable[[], float]]]:
    """Give the file's unzipped bytes, and a function for the share of them that has been read."""
    size = max(path.stat().st_size, 1)
    with path.open("rb") as file:
        unzipped = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            yield unzipped, lambda: 1.0 if file.closed else file.tell() / size
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(
                f"The gzip data is damaged or cut short: {error}.", "Get the file again."
            ) from None


def _take(lines: Iterator[str], count: int) -> list[str]:
    """Return the next `count` lines, or fewer if they are very long."""
    taken, size = [], 0
    for line in islice(lines, count):
        taken.append(line)
        if (size := size + len(line)) > MAX_ROW_BYTES:
            break
    return taken


def _sample(dialect: Dialect, head: list[str], line: int, options: LoadOptions) -> list[Row]:
    """Return the first rows that are not blank."""
    rows: list[Row] = []
    while line <= len(head) and len(rows) < SAMPLE_ROWS + (options.header_line or 0):
        try:
            row = next(dialect.rows(islice(head, line - 1, None), line))
        except InputError:
            # Bad quotes are no fault yet: this may be a title, or the delimiter may be wrong.
            row = Row(line, head[line - 1].split(dialect.delimiter))
        row = replace(row, cells=[cell.strip(PADDING) for cell in row.cells])
        if row.filled:
            rows.append(row)
        line += row.lines
    return rows


def _find_delimiter(head: list[str], start: int, path: Path, options: LoadOptions) -> str:
    """Choose the delimiter that gives the most rows of one width."""
    scores = {}
    for delimiter in _DELIMITERS:
        dialect = Dialect(delimiter, options.quotes)
        rows = _sample(dialect, head, start, options)
        rows = [row for row in rows if row.line >= (options.header_line or 0)]
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        # A short table may have a longer footer.
        starts_evenly = len(rows) > 1 and len(rows[0].cells) == len(rows[1].cells) > 1
        if widths and (3 * widths.total() >= len(rows) or starts_evenly):
            # A wrong delimiter cuts quoted cells apart.
            stray = sum(any(c.count('"') % 2 for c in row.cells) for row in rows)
            scores[delimiter] = (max(widths.values()), -stray)
    best = [delimiter for delimiter, score in scores.items() if score == max(scores.values())]
    if {".tsv", ".tab"} & {suffix.lower() for suffix in path.suffixes} and (
        "\t" in best or not best
    ):
        return "\t"
    if len(best) > 1:
        raise InputError(
            f"Both {best[0]!r} and {best[1]!r} could be the delimiter, from line {start} on.",
            f"Say which, as in {option('delimiter', best[1])}.",
        )
    return best[0] if best else ","


def _fit_trailing_delimiters(heading: Heading, rows: list[Row]) -> Heading:
    """Some programs end only the header with a delimiter, and some only the other rows."""
    below = [row for row in rows if row.line >= heading.first_line]
    body = [row.cells for row in below[: footer_start(below, len(below[0].cells) if below else 0)]]
    widths = {len(cells) for cells in body}
    if len(widths) != 1:
        return heading
    (width,) = widths
    headers = heading.headers
    if any(headers[width:]) or any(any(cells[len(headers) :]) for cells in body):
        return heading
    return replace(heading, headers=(headers + [""] * width)[:width])


def _batches(
    path: Path, encoding: str, dialect: Dialect, heading: Heading, last: int | None
) -> Iterator[CellBatch]:
    width = len(heading.headers)
    with _opened(path) as (file, fraction_read), open_text(file, encoding) as text:
        lines = Lines(text, last)
        for _ in islice(lines, heading.first_line - 1):
            pass
        while True:
            first = lines.number + 1
            if not (block := lines.block(BATCH_BYTES, paired=dialect.quotes)):
                return
            ragged = None
            if parsed := dialect.columns(block, width, lines.number + 1 - first):
                columns, starts = parsed[0], first + parsed[1]
            else:
                columns, starts, ragged = _by_rows(dialect, block, lines, first, width)
            yield tidy_batch(CellBatch(columns, starts.item, fraction_read(), spans_lines=True))
            if ragged:
                raise ragged


def _by_rows(
    dialect: Dialect, block: str, rest: Lines, first: int, width: int
) -> tuple[list[pa.Array], NDArray[np.int64], RaggedRowError | None]:
    """Return the columns and each row's line, up to any ragged row. A row may run on in `rest`."""
    end, ragged = rest.number, None
    cells, starts = [], []
    rows = dialect.rows(chain(io.StringIO(block, newline=""), rest), first)
    for row in rows:
        if len(row.cells) == width:
            cells += row.cells
            starts.append(row.line)
        elif "".join(row.cells).strip(_BLANK):
            ragged = _ragged(row, rows, width, dialect.delimiter)
            break
        if row.line + row.lines > end:
            break
    flat = pa.array(cells, pa.string())
    columns = [flat.take(np.arange(i, len(flat), width)) for i in range(width)]
    return columns, np.array(starts, np.int64), ragged


def _ragged(row: Row, below: Iterator[Row], width: int, delimiter: str) -> RaggedRowError:
    error = RaggedRowError(
        f"Line {row.line} has a cell count of {len(row.cells)}, not {width}: {row}.",
        f"Mend the row: a cell that holds {delimiter!r} needs quotes. If the table ends above it, "
        f"give {option('last_line', row.line - 1)}. If the file was misread, give "
        f"{option('delimiter')} or {option('header_line')}.",
    )
    # Their starts are enough to judge the cells by.
    tidied = (
        replace(r, cells=[c.strip(_BLANK)[:200] for c in r.cells]) for r in chain([row], below)
    )
    try:
        error.rows = list(islice((each for each in tidied if each.filled), MOST_FOOTER_ROWS + 1))
    except InputError:
        raise error from None  # It is the first fault in the file.
    return error
