"""Db2 SQL in, PostgreSQL out."""

import io
import re

from sqldi.db2.aliases import quote_reserved_aliases
from sqldi.db2.clauses import drop_access_clauses, replace_dummy_table
from sqldi.db2.datetimes import translate_durations, translate_registers
from sqldi.db2.functions import translate_functions
from sqldi.db2.lexer import read_statements
from sqldi.db2.model_columns import translate_model_columns
from sqldi.db2.parameters import number_parameters
from sqldi.db2.statement import refusal
from sqldi.decoding import choose_encoding, open_text
from sqldi.spelling import option

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19\x1b-\x1f]")

# Each step reads the output of the one before, so later steps meet less of Db2's syntax. None adds
# or removes a line break, so errors name the lines of the input.
_STEPS = (
    number_parameters,
    drop_access_clauses,
    translate_registers,
    translate_durations,
    quote_reserved_aliases,
    translate_functions,
    translate_model_columns,
    replace_dummy_table,
)


def read_script(data: bytes, encoding: str | None, notices: list[str]) -> str:
    """Decode a script, and keep its line ends."""
    file = io.BytesIO(data)
    encoding = choose_encoding(file, encoding, notices)
    with open_text(file, encoding) as text:
        lines = list(text)
    for number, line in enumerate(lines, 1):
        if control := _CONTROL_CHARACTER.search(line):
            raise refusal(
                number,
                f"control character U+{ord(control[0]):04X} does not belong in SQL.",
                "Save the SQL as UTF-8 text, or name its encoding, as in "
                f"{option('encoding', 'cp037')}.",
            )
    # EBCDIC ends a line with U+0085, and DOS ends a file with U+001A.
    script = "".join(lines).removesuffix("\x1a")
    return script.replace("\x85", "\n") if " ".encode(encoding) == b"\x40" else script


def translate(script: str) -> str:
    """Rewrite the Db2 syntax in a script, and leave every other character as it is."""
    for step in _STEPS:
        statements = read_statements(script)
        for statement in statements:
            step(statement)
        script = "".join(statement.render() for statement in statements)
    return script
