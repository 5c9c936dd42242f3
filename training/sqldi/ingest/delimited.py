"""CSV and its relatives: finding the delimiter, and reading the rows in batches."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.decoding import choose_encoding, read_lines
from sqldi.errors import InputError
from sqldi.ingest.cells import PADDING, tidy_batch
from sqldi.ingest.layout import SAMPLE_ROWS, Heading, Row, find_heading
from sqldi.ingest.options import MAX_ROW_BYTES, LoadOptions
from sqldi.ingest.source import CellBatch, InputTable, check_width
from sqldi.spelling import option

BATCH_CELLS = 200_000
# The delimiter and the header are looked for in this many lines.
_HEAD_LINES = 10_000
_DELIMITERS = ",;\t|"
_LIKELY_READINGS = {",": {".": ".", ",": "."}, "\t": {".": "."}, "|": {".": "."}}

# The csv module's default limit on a cell, 128 kB, is lower than ours.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    quotes: bool

    def rows(self, lines: Iterable[str], line: int) -> Iterator[tuple[int, list[str], list[str]]]:
        """Yield each row's line number, its cells, and its lines, which the next row overwrites."""
        reader = partial(
            csv.reader,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=self.delimiter != " ",
        )
        written: list[str] = []

        def recorded() -> Iterator[str]:
            for text in lines:
                written.append(text)
                yield text

        source = recorded()
        # Unless the reader is strict, one stray quote swallows the rows after it.
        strict = reader(source, strict=True)
        while True:
            try:
                cells = next(strict)
            except StopIteration:
                return
            except csv.Error:
                # Blanks after a closing quote are harmless, so check the row again without them.
                blanks = rf'(?m)(?<=") +(?={re.escape(self.delimiter)}|$)'
                try:
                    cells = next(reader(chain(written.copy(), source)))
                    next(reader([re.sub(blanks, "", "".join(written))], strict=True))
                except csv.Error:
                    raise _bad_quotes(line) from None
            yield line, cells, written
            line += len(written)
            written.clear()


def read_delimited(path: Path, options: LoadOptions) -> InputTable:
    notices: list[str] = []
    with _opened(path) as (file, _):
        encoding = choose_encoding(file, options.encoding, notices)
        head = _take(
            _lines(file, encoding, options.last_line), _HEAD_LINES + (options.header_line or 0)
        )
    first = head[0] if head else ""
    if "\0" in first[:1000].rstrip("\0\n"):
        raise InputError("The file is not text.", "Give a CSV, TSV, Parquet or xlsx file.")
    declared = re.fullmatch(r'"?sep=([ -~\t])"?\n', first)
    start = 2 if declared else 1
    delimiter = options.delimiter or (declared and declared[1])
    dialect = _Dialect(delimiter or _find_delimiter(head, start, path, options), options.quotes)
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


def _lines(file: io.BufferedIOBase, encoding: str, last: int | None) -> Iterator[str]:
    lines = islice(read_lines(file, encoding, limit=MAX_ROW_BYTES + 1), last)
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_ROW_BYTES:
            raise InputError(
                f"Line {number} is longer than the limit of {MAX_ROW_BYTES // 2**20} MiB.",
                "Shorten it, and check that the file is a table.",
            )
        yield line


def _take(lines: Iterator[str], count: int) -> list[str]:
    """Return the next `count` lines, or fewer if they are very long."""
    taken, size = [], 0
    for line in islice(lines, count):
        taken.append(line)
        if (size := size + len(line)) > MAX_ROW_BYTES:
            break
    return taken


def _sample(dialect: _Dialect, head: list[str], line: int, options: LoadOptions) -> list[Row]:
    """Return the first rows that are not blank."""
    rows: list[Row] = []
    while line <= len(head) and len(rows) < SAMPLE_ROWS + (options.header_line or 0):
        try:
            _, cells, written = next(dialect.rows(islice(head, line - 1, None), line))
        except InputError:
            # Bad quotes are no fault yet: this may be a title, or the delimiter may be wrong.
            cells, written = head[line - 1].split(dialect.delimiter), [head[line - 1]]
        row = Row(line, [cell.strip(PADDING) for cell in cells], len(written))
        if row.filled:
            rows.append(row)
        line += row.lines
    return rows


def _find_delimiter(head: list[str], start: int, path: Path, options: LoadOptions) -> str:
    """Choose the delimiter that gives the most rows of one width."""
    scores = {}
    for delimiter in _DELIMITERS:
        dialect = _Dialect(delimiter, options.quotes)
        rows = _sample(dialect, head, start, options)
        rows = [row for row in rows if row.line >= (options.header_line or 0)]
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        if widths and 3 * widths.total() >= len(rows):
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
    body = [row.cells for row in rows if row.line >= heading.first_line]
    widths = {len(cells) for cells in body}
    if len(widths) != 1:
        return heading
    (width,) = widths
    headers = heading.headers
    if any(headers[width:]) or any(any(cells[len(headers) :]) for cells in body):
        return heading
    return replace(heading, headers=(headers + [""] * width)[:width])


def _batches(
    path: Path, encoding: str, dialect: _Dialect, heading: Heading, last: int | None
) -> Iterator[CellBatch]:
    width, line = len(heading.headers), heading.first_line
    with _opened(path) as (file, fraction_read):
        body = islice(_lines(file, encoding, last), line - 1, None)
        while block := _take(body, BATCH_CELLS // width):
            cells, lines, line = _cells(dialect, block, body, line, width)
            columns = [cells.take(np.arange(i, len(cells), width)) for i in range(width)]
            yield tidy_batch(columns, lines.__getitem__, fraction_read())


def _cells(
    dialect: _Dialect, block: list[str], rest: Iterator[str], first: int, width: int
) -> tuple[pa.Array, Sequence[int], int]:
    """Return a block's cells, each row's line and the next line. A row may run on into `rest`."""
    end = first + len(block)
    if '"' not in "".join(block):
        # Without quotes a line is a row, and Arrow splits those several times faster.
        rows = pc.split_pattern(pa.array(block, pa.string()), dialect.delimiter)
        if pc.list_value_length(rows).unique().to_pylist() == [width]:
            return rows.flatten(), range(first, end), end
    cells, lines = [], []
    for line, row, written in dialect.rows(chain(block, rest), first):
        if len(row) == width:
            cells += row
            lines.append(line)
        elif "".join(row).strip(PADDING + "\x1a"):  # DOS ends a file with this character.
            raise _ragged(Row(line, row), width, dialect.delimiter)
        if line + len(written) >= end:
            break
    return pa.array(cells, pa.string()), lines, line + len(written)


def _ragged(row: Row, width: int, delimiter: str) -> InputError:
    return InputError(
        f"Line {row.line} has a cell count of {len(row.cells)}, not {width}: {row}.",
        f"Mend the row: a cell that holds {delimiter!r} needs quotes. If the table ends above it, "
        f"give {option('last_line', row.line - 1)}. If the file was misread, give "
        f"{option('delimiter')} or "
        f"{option('header_line')}.",
    )


def _bad_quotes(line: int) -> InputError:
    return InputError(
        f"The row on line {line} has an unclosed quote, or text after a closing quote.",
        'Mend the row: inside quotes, a quote is written "". If quotes are ordinary characters '
        f"in this file, give {option('quotes', False)}.",
    )
