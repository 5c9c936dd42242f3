"""Splitting delimited text into lines, rows and cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Self, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from sqldi.errors import InputError
from sqldi.ingest.cells import matches
from sqldi.ingest.options import MAX_ROW_BYTES
from sqldi.ingest.source import Row
from sqldi.spelling import option

# A block is made at most this much longer, so as not to end inside quotes.
_CLOSING_LINES = 1000

# The csv module's default limit on a cell, 128 kB, is lower than ours.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


class Lines:
    """A file's lines up to `last`, singly or in blocks. `number` is that of the last one read."""

    def __init__(self, text: TextIO, last: int | None) -> None:
        self.number = 0
        self._text, self._last = text, last or float("inf")

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if self.number >= self._last or not (line := self._rest_of_line(self.number + 1)):
            raise StopIteration
        self.number += 1
        return line

    def block(self, characters: int, *, paired: bool) -> str:
        """Return whole lines. With `paired`, try to end with an even number of quotes."""
        text = self._text.read(characters) if self.number < self._last else ""
        breaks = _count_breaks(text)
        tail = self._rest_of_line(self.number + breaks + 1)
        breaks += _count_breaks(text[-1:] + tail) - _count_breaks(text[-1:])
        text += tail
        count = breaks + (text[-1:] not in "\r\n")
        if self.number + count > self._last:
            count = int(self._last - self.number)
            text = "".join(islice(io.StringIO(text, newline=""), count))
        self.number += count
        parts, size, quotes = [text], 0, text.count('"') if paired else 0
        while quotes % 2 and size < characters and len(parts) < _CLOSING_LINES:
            parts.append(next(self, ""))
            size, quotes = size + len(parts[-1]), quotes + parts[-1].count('"')
        return "".join(parts)

    def _rest_of_line(self, number: int) -> str:
        line = self._text.readline(MAX_ROW_BYTES + 1)
        if len(line) > MAX_ROW_BYTES and number <= self._last:
            raise InputError(
                f"Line {number} is longer than the limit of {MAX_ROW_BYTES // 2**20} MiB.",
                "Shorten it, and check that the file is a table.",
            )
        return line


def _count_breaks(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: bool

    def columns(
        self, block: str, width: int, lines: int
    ) -> tuple[list[pa.Array], NDArray[np.int64]] | None:
        """Return a regular block's columns, and how many lines come before each row.

        Arrow is many times faster than `rows`, but forgives a stray quote and knows no lines.
        """
        data = block.encode()
        if self.delimiter == " " or (self.quotes and b'"' in data and not self._is_regular(data)):
            return None
        names = list(map(str, range(width)))
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 1
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter,
                    quote_char=self.quotes and '"',
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        spans = np.ones(len(table), np.int64)
        for column in columns if len(table) < lines else ():
            spans += pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
        return (columns, np.cumsum(spans) - spans) if spans.sum() == lines else None

    def _is_regular(self, data: bytes) -> bool:
        """Tell whether each quote that starts a cell is closed at that cell's end."""
        ends = rf"\x{ord(self.delimiter):02x}\r\n"
        cell = rf'(?:"(?:[^"]|"")*"| *(?:[^ "{ends}][^{ends}]*)?)'
        return bool(matches(pa.array([data]), f"(?:{cell}[{ends}])*{cell}")[0].as_py())

    def rows(self, lines: Iterable[str], line: int) -> Iterator[Row]:
        reader = partial(
            csv.reader,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=self.delimiter != " ",
        )
        written: list[str] = []

        def recorded() -> Iterator[str]:
            size = 0
            for text in lines:
                size = len(text) + size * bool(written)
                if size > 2 * MAX_ROW_BYTES:
                    raise _bad_quotes(line)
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
                blanks = rf'(?<=") +(?=[{re.escape(self.delimiter)}\r\n]|\Z)'
                try:
                    cells = next(reader(chain(written.copy(), source)))
                    next(reader([re.sub(blanks, "", "".join(written))], strict=True))
                except csv.Error:
                    raise _bad_quotes(line) from None
            yield Row(line, cells, len(written))
            line += len(written)
            written.clear()


def _bad_quotes(line: int) -> InputError:
    return InputError(
        f"The row on line {line} has an unclosed quote, or text after a closing quote.",
        'Mend the row: inside quotes, a quote is written "". If quotes are ordinary characters '
        f"in this file, give {option('quotes', False)}.",
    )
