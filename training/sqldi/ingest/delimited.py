"""CSV and its relatives. The text is cut into whole rows here, and pyarrow parses those."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from sqldi.errors import InputError
from sqldi.ingest.cells import PADDING, tidy_batch
from sqldi.ingest.decoding import TextFile
from sqldi.ingest.layout import SAMPLE_ROWS, Heading, Row, find_heading
from sqldi.ingest.options import MAX_COLUMNS, MAX_ROW_BYTES, LoadOptions
from sqldi.ingest.source import CellBatch, InputTable, check_width

_DELIMITERS = ",;\t|"
# A group that repeats possessively must be atomic: before Python 3.11.5, as in Debian 12,
# (?:...)*+ keeps the part of a last round that failed.
_QUOTED = r'"(?>[^"]++|"")*+"'
_LIKELY_READINGS = {",": {".": ".", ",": "."}, "\t": {".": "."}, "|": {".": "."}}


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    quotes: bool

    @cached_property
    def quoted_cell(self) -> re.Pattern[str]:
        ends = re.escape(self.delimiter) + r"\n"
        blanks = "" if self.delimiter == " " else " *+"
        return re.compile(rf"(?<![^{ends}]){blanks}({_QUOTED}){blanks}(?=[{ends}])")

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        plain = rf"([^{re.escape(self.delimiter)}\n]*+)"
        quoted = self.quoted_cell.pattern if self.quotes else "(?!)()"
        return re.compile(rf"(?:{quoted}|{plain})(.)", re.DOTALL)

    @cached_property
    def _whole_rows(self) -> re.Pattern[str]:
        # pyarrow takes any quoting, and would let one stray quote swallow the rows after it.
        ends = re.escape(self.delimiter) + r"\n"
        plain = rf'(?! *+")[^{ends}]*+'
        cell = f"(?>{self.quoted_cell.pattern}|{plain})".replace(f"({_QUOTED})", _QUOTED)
        return re.compile(rf'(?>[^"\n]*+\n|{cell}(?>{re.escape(self.delimiter)}{cell})*+\n)*+')

    def end_of_whole_rows(self, text: str) -> int:
        if not self.quotes or '"' not in text:
            return text.rfind("\n") + 1
        found = self._whole_rows.match(text)
        return found.end() if found else 0

    def rows(self, text: str, line: int) -> Iterator[Row]:
        """Parse cell by cell, for the first rows and for messages."""
        cells: list[str] = []
        lines = 1
        for found in self._cell.finditer(text):
            quoted, plain, end = found.groups()
            if len(cells) < 10 * MAX_COLUMNS:
                cells.append((quoted[1:-1].replace('""', '"') if quoted else plain).strip(PADDING))
            lines += quoted.count("\n") if quoted else 0
            if end == "\n":
                yield Row(line, cells, lines)
                cells, line, lines = [], line + lines, 1


def read_delimited(path: Path, options: LoadOptions) -> InputTable:
    notices: list[str] = []
    file = TextFile(path, options.encoding, notices)
    head = _head(file)
    if "\0" in head[:1000].partition("\n")[0].rstrip("\0"):
        raise InputError("The file is not text.", "Give a CSV, TSV, Parquet or xlsx file.")
    declared = re.match(r'"?sep=([ -~\t])"?\n', head)
    start, head = (2, head[declared.end() :]) if declared else (1, head)
    delimiter = options.delimiter or (declared and declared[1])
    dialect = _Dialect(delimiter or _find_delimiter(head, start, path, options), options.quotes)
    rows = _sample(dialect, head, start, options)
    heading = _fit_trailing_delimiters(find_heading(rows, options, "line", notices), rows)
    check_width(len(heading.headers))
    return InputTable(
        headers=heading.headers,
        batches=partial(_batches, file, dialect, heading, options.last_line),
        unit="line",
        likely_readings=_LIKELY_READINGS.get(dialect.delimiter, {}),
        notices=notices,
    )


def _head(file: TextFile) -> str:
    """The file's first whole lines."""
    head = ""
    for text, _ in file.blocks():
        head += text
        if text and (head.count("\n") > SAMPLE_ROWS or len(head) > MAX_ROW_BYTES):
            if "\n" not in head:
                raise _row_too_long(1)
            return head[: head.rfind("\n") + 1]
    return head + "\n"


def _sample(dialect: _Dialect, head: str, start: int, options: LoadOptions) -> list[Row]:
    filled = (row for row in dialect.rows(head, start) if row.filled)
    rows = islice(filled, SAMPLE_ROWS + (options.header_line or 0))
    return [row for row in rows if row.line <= (options.last_line or row.line)]


def _find_delimiter(head: str, start: int, path: Path, options: LoadOptions) -> str:
    """Choose the one that gives the most rows of one width."""
    scores = {}
    for delimiter in (d for d in _DELIMITERS if d in head):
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
            f"Say which, as in --delimiter {best[1]!r}.",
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


def _lines_between(file: TextFile, first: int, last: int | None) -> Iterator[tuple[str, float]]:
    line = 1
    for text, fraction in file.blocks():
        start, line = line, line + text.count("\n")
        if line < first:
            continue
        wanted = text
        if last is not None and line > last:
            wanted = "\n".join(wanted.split("\n")[: last - start + 1])
        yield wanted.split("\n", max(first - start, 0))[-1], fraction
        if last is not None and line > last:
            break
    yield "\n", 1.0


def _batches(
    file: TextFile, dialect: _Dialect, heading: Heading, last: int | None
) -> Iterator[CellBatch]:
    rest, line = "", heading.first_line
    for block, fraction in _lines_between(file, line, last):
        text = rest + block
        end = dialect.end_of_whole_rows(text)
        text, rest = text[:end], text[end:]
        if text.strip("\n"):
            yield _parse(text, line, dialect, len(heading.headers), fraction)
        line += text.count("\n")
        if len(rest) > MAX_ROW_BYTES and "\n" not in rest:
            raise _row_too_long(line)
        if len(rest) > MAX_ROW_BYTES:
            break
    if rest:
        raise InputError(
            f"The row on line {line} has an unclosed quote, or text after a closing quote.",
            'Mend the row: inside quotes, a quote is written "". If quotes are ordinary characters '
            "in this file, give --no-quotes.",
        )


def _parse(text: str, line: int, dialect: _Dialect, width: int, fraction: float) -> CellBatch:
    if dialect.quotes and '"' in text and _has_padded_quotes(text, dialect.delimiter):
        text = dialect.quoted_cell.sub(r"\1", text)
    names = [str(position) for position in range(width)]
    blank = PADDING + dialect.delimiter + '\x1a"'
    data = text.encode()
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char='"' if dialect.quotes else False,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        for row in dialect.rows(text, line):
            if row.filled and len(row.cells) != width:
                raise _ragged(row, width, dialect.delimiter) from None
        raise InputError(f"The rows from line {line} on cannot be read: {error}") from None

    columns = [column.combine_chunks() for column in table.columns]
    batch = tidy_batch(columns, int, fraction)

    def line_of(index: int) -> int:
        if len(batch) == text.count("\n"):
            return line + index
        filled = (r for r in dialect.rows(text, line) if r.filled and len(r.cells) == width)
        return next((row.line for row in islice(filled, index, None)), line)

    return replace(batch, line_of=line_of)


def _has_padded_quotes(text: str, delimiter: str) -> bool:
    pairs = (f"{delimiter} ", "\n ", f" {delimiter}", " \n")
    return (' "' in text or '" ' in text) and (text[0] == " " or any(p in text for p in pairs))


def _ragged(row: Row, width: int, delimiter: str) -> InputError:
    return InputError(
        f"Line {row.line} has a cell count of {len(row.cells)}, not {width}: {row}.",
        f"Mend the row: a cell that holds {delimiter!r} needs quotes. If the table ends above it, "
        f"give --last-line {row.line - 1}. If the file was misread, give --delimiter or "
        "--header-line.",
    )


def _row_too_long(line: int) -> InputError:
    return InputError(
        f"Line {line} is longer than the limit of {MAX_ROW_BYTES // 2**20} MiB.",
        "Shorten it, and check that the file is a table.",
    )
