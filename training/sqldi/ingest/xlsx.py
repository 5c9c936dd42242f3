"""Opening a workbook with openpyxl, and what its streaming mode leaves to us."""

import re
import warnings
import zlib
from array import array
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from zipfile import BadZipFile

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS, STYLES_TYPE
from openpyxl.xml.functions import iterparse

from sqldi.errors import InputError

_STRINGS_IN_MEMORY = 32 * 2**20
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
# SyntaxError covers the errors of both XML parsers that openpyxl may use.
_DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    SyntaxError,
    ValueError,
    TypeError,
    OSError,
)


class _SharedStrings:
    """A small workbook can unpack to gigabytes of text, so past some size that goes to disk."""

    def __init__(self, store: IO[bytes]) -> None:
        self._store, self._ends = store, array("q", [0])

    def read(self, xml: IO[bytes]) -> None:
        for _, node in iterparse(xml):
            if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                size = self._store.write(Text.from_tree(node).content.encode())
                self._ends.append(self._ends[-1] + size)
                node.clear()

    def __getitem__(self, number: int) -> str:
        self._store.seek(self._ends[number])
        return self._store.read(self._ends[number + 1] - self._ends[number]).decode()


class _Reader(ExcelReader):  # type: ignore[misc]
    def read_strings(self) -> None:
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as xml:
                self.shared_strings.read(xml)

    def read_manifest(self) -> None:
        """openpyxl looks for the styles, which tell dates from numbers, only in the usual place."""
        super().read_manifest()
        part = self.package.find(STYLES_TYPE)
        if part and part.PartName[1:] in self.valid_files:
            self.archive.NameToInfo[ARC_STYLE] = self.archive.getinfo(part.PartName[1:])


@contextmanager
def open_workbook(path: Path, *, formulas: bool = False) -> Iterator[Any]:
    try:
        with path.open("rb") as file, SpooledTemporaryFile(_STRINGS_IN_MEMORY) as store:
            reader = _Reader(file, read_only=True, data_only=not formulas, keep_links=False)
            reader.shared_strings = _SharedStrings(store)
            with warnings.catch_warnings(action="ignore"):  # About styles, which do not matter.
                reader.read()
            with closing(reader.wb):
                yield reader.wb
    except _DAMAGE as error:
        raise InputError(
            f"The file is not a readable xlsx workbook: {error.__cause__ or error}.",
            "Unpack it if it is a zip archive. Otherwise save it again as xlsx or CSV.",
        ) from None


def cell_rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs state too small a range, which would lose rows.
    yield from sheet.iter_rows()


def merged_ranges(sheet: Any) -> list[CellRange]:
    """They are listed after the last row. A search finds them much sooner than a parser."""
    found: set[bytes] = set()
    with sheet._get_source() as xml:
        tail = b""
        while block := xml.read(2**20):
            found.update(_MERGED.findall(tail + block))
            tail = block[-100:]
    return [CellRange(reference.decode()) for reference in found]
