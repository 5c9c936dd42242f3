"""From a file's bytes to blocks of text with Unix line ends."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from sqldi.errors import InputError
from sqldi.ingest.source import shown

BLOCK_BYTES = 2**21
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|[\xe1-\xef][\x80-\xbf]{2}")
# Western text has few accented letters in a row, and no symbols inside its words.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[A-Za-z][\x81-\x83\x86-\x89\x8f\xa3\xa5\xb3\xb9][a-z]")
_ENCODING_HINT = (
    "Save the file as UTF-8, or name its encoding, as in --encoding windows-1252, windows-1251 or "
    "shift-jis."
)


class TextFile:
    def __init__(self, path: Path, encoding: str | None, notices: list[str]) -> None:
        self._path = path
        self._encoding = encoding
        self._is_guessed = False
        self._notices = notices

    def blocks(self) -> Iterator[tuple[str, float]]:
        """Yield text, and the share of the file that has been read."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        decoder = None
        line = 1
        for number, (data, fraction) in enumerate(self._bytes()):
            if number == 0 and self._encoding is None:
                self._encoding = _evident_encoding(data)
            # The candidates agree on ASCII, so the choice waits for the first other byte.
            if self._encoding is None and not data.isascii():
                self._encoding = self._guess(data, line)
            if decoder is None and self._encoding is not None:
                decoder = codecs.getincrementaldecoder(self._encoding)()
            if self._is_guessed and (found := _UTF8_LETTER.search(data)):
                line += data.count(b"\n", 0, found.start())
                raise InputError(f"Line {line} is UTF-8, and other lines are not.", _ENCODING_HINT)
            try:
                text = decoder.decode(data, not data) if decoder else data.decode()
            except UnicodeError as error:
                line += data.count(b"\n", 0, getattr(error, "start", 0))
                raise InputError(
                    f"Line {line} is not {self._encoding} text.", _ENCODING_HINT
                ) from None
            text = newlines.decode(text.removeprefix("\ufeff") if number == 0 else text, not data)
            line += text.count("\n")
            yield text, fraction

    def _guess(self, data: bytes, line: int) -> str:
        try:
            codecs.getincrementaldecoder("utf-8")().decode(data, len(data) < BLOCK_BYTES)
        except UnicodeDecodeError as error:
            start = error.start
        else:
            return "utf-8"
        if _UTF8_LETTER.search(data):
            return "utf-8"  # Damaged or mixed, and decoding will say where.
        if found := _NOT_WESTERN.search(data):
            line += data.count(b"\n", 0, found.start())
            raise InputError(f"Line {line} is neither UTF-8 nor Windows-1252.", _ENCODING_HINT)
        line += data.count(b"\n", 0, start)
        example = data[max(0, start - 12) : start + 12].decode("cp1252", "replace")
        self._notices.append(
            f"The file is not UTF-8 and was read as Windows-1252: line {line} has "
            f"{shown(example)}. If that looks wrong, give --encoding."
        )
        self._is_guessed = True
        return "windows-1252"

    def _bytes(self) -> Iterator[tuple[bytes, float]]:
        """The last block is empty."""
        size = max(self._path.stat().st_size, 1)
        with self._path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            try:
                while data := stream.read(BLOCK_BYTES):
                    yield data, file.tell() / size
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(
                    f"The gzip data is damaged or cut short: {error}.", "Get the file again."
                ) from None
        yield b"", 1.0


def _evident_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    head = data[:200]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 20:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
