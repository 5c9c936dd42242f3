"""Reads a script in the encodings that editors and file transfers produce."""

import codecs
import re

from sqldi.db2.lexer import LINE_BREAK
from sqldi.db2.statement import refusal
from sqldi.errors import InputError

LEGACY_ENCODING = "Windows-1252"

# UTF-32 comes first, as its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "UTF-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "UTF-16"),
    ((codecs.BOM_UTF8,), "UTF-8"),
)
_EBCDIC_BLANK = b"\x40"
_EBCDIC_NEW_LINE = "\x85"
_DOS_END_OF_FILE = "\x1a"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19\x1b-\x1f]")
_HINT = (
    "Save the SQL as UTF-8 text, or name its encoding with --encoding, such as cp037 for EBCDIC."
)


def detect_encoding(data: bytes) -> str:
    for marks, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(marks):
            return encoding
    if data.count(0) > len(data) / 4:
        return "UTF-16-LE" if data[1::2].count(0) > data[::2].count(0) else "UTF-16-BE"

    # Damaged UTF-8 and EBCDIC would pass for Windows-1252. As UTF-8, they are refused.
    is_partly_utf8 = not data.decode("utf-8", "ignore").isascii()
    is_ebcdic = _EBCDIC_BLANK in data and b" " not in data
    return "UTF-8" if data.isascii() or is_partly_utf8 or is_ebcdic else LEGACY_ENCODING


def decode(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = _last_line(data[: error.start].decode(encoding, "replace"))
        problem = f"byte 0x{data[error.start]:02X} is not valid {encoding}."
        raise refusal(line, problem, _HINT) from None
    except (LookupError, UnicodeError):
        raise InputError(
            f"{encoding} is not a known text encoding.",
            "Use one of Python's names, such as utf-8, cp1252 or cp037.",
        ) from None

    if control := _CONTROL_CHARACTER.search(text):
        problem = f"control character U+{ord(control[0]):04X} does not belong in SQL."
        raise refusal(_last_line(text[: control.start()]), problem, _HINT)
    if " ".encode(encoding) == _EBCDIC_BLANK:
        text = text.replace(_EBCDIC_NEW_LINE, "\n")
    return text.removeprefix("\ufeff").removesuffix(_DOS_END_OF_FILE)


def _last_line(text: str) -> int:
    return len(LINE_BREAK.findall(text)) + 1
