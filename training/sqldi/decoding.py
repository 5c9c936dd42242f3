"""Turning the bytes of a user's file into text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, dropwhile, islice
from typing import TextIO

from sqldi.errors import InputError
from sqldi.spelling import option

# Small, so that UTF-8 with a bad byte further on is refused there, not taken for Windows-1252.
_BLOCK_BYTES = 256
# Any bytes can pass for this one, so the user is told when it is chosen.
_GUESS = "windows-1252"
# With more candidates, short Western files are taken for Cyrillic or Japanese.
_CANDIDATES = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _GUESS)
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NOT_ASCII = re.compile(rb"\w{0,20}[\x80-\xff][\w \x80-\xff]{0,20}")


def choose_encoding(file: io.BufferedIOBase, given: str | None, notices: list[str]) -> str:
    """Return the encoding that the user gave, or else the one that fits the file."""
    if given is not None:
        try:
            "".encode(given)
        except (LookupError, ValueError):
            raise InputError(
                f"There is no encoding {given!r}.",
                "Give a name such as utf-8, utf-16, windows-1252, shift-jis or cp037.",
            ) from None
        return given

    import chardet  # Only commands that read a file need it.

    # ASCII tells nothing about the encoding, so the sample starts where the ASCII ends.
    blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
    first = next(blocks, b"")
    after_ascii = dropwhile(bytes.isascii, chain([first], blocks))
    sample = b"".join(islice(after_ascii, 2)) or first
    encoding = chardet.detect(sample, include_encodings=_CANDIDATES)["encoding"] or _GUESS
    if codecs.lookup(encoding) == codecs.lookup(_GUESS) and (word := _NOT_ASCII.search(sample)):
        guess = f"Windows-1252, as in {word[0].decode(_GUESS, 'replace')!r}"
    elif encoding.lower() in ("utf-16-le", "utf-16-be") and first[:2] not in _UTF16_MARKS:
        guess = f"{encoding.upper()}, as in {first[:40].decode(encoding, 'replace')!r}"
    else:
        return encoding
    notices.append(
        f"The file is not UTF-8 and was read as {guess}. If that looks wrong, give "
        f"{option('encoding')}."
    )
    return encoding


@contextmanager
def open_text(file: io.BufferedIOBase, encoding: str, newline: str | None = "") -> Iterator[TextIO]:
    """Read the file from its start, and close it. `newline` is as in `open`."""
    file.seek(0)
    with io.TextIOWrapper(file, encoding, newline=newline) as text:  # type: ignore[type-var]
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError:
            raise InputError(
                f"Line {_first_bad_line(text)} is not {encoding} text.",
                "Save the file as UTF-8, or name its encoding, as in "
                f"{option('encoding', 'windows-1251')}, "
                "shift-jis, or cp037 for EBCDIC.",
            ) from None


def _first_bad_line(text: TextIO) -> int:
    text.seek(0)
    number = 1
    try:
        while part := text.readline(2**16):
            number += part.endswith(("\n", "\r"))
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            number += error.object[: error.start].count(b"\n")
    return number
