"""Db2 SQL in, PostgreSQL out."""

import io
import re
from collections.abc import Callable

from sqldi.db2.aliases import quote_reserved_aliases
from sqldi.db2.catalog import Catalog
from sqldi.db2.clauses import drop_access_clauses, replace_dummy_table
from sqldi.db2.datetimes import (
    translate_differences,
    translate_durations,
    translate_registers,
    translate_spellings,
)
from sqldi.db2.functions import translate_functions
from sqldi.db2.leftovers import refuse_leftovers
from sqldi.db2.lexer import read_statements
from sqldi.db2.model_columns import translate_model_columns
from sqldi.db2.names import check_literals, resolve_columns, resolve_tables
from sqldi.db2.parameters import number_parameters
from sqldi.db2.schemas import schema_set_by, translate_external_functions, translate_set_schema
from sqldi.db2.scope import Scope
from sqldi.db2.statement import Statement, refusal
from sqldi.decoding import choose_encoding, open_text
from sqldi.spelling import option

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19\x1b-\x1f]")


def _plain(step: Callable[[Statement], None]) -> Callable[[Scope], None]:
    """Wrap a step that needs no names or types."""
    return lambda scope: step(scope.statement)


# Each step reads the output of the one before, so later steps meet less of Db2's syntax. None adds
# or removes a line break, so errors name the lines of the input.
_STEPS = (
    _plain(number_parameters),
    _plain(drop_access_clauses),
    translate_set_schema,
    _plain(translate_registers),
    resolve_tables,
    resolve_columns,
    translate_external_functions,
    check_literals,
    translate_durations,
    translate_spellings,
    _plain(quote_reserved_aliases),
    translate_functions,
    translate_differences,
    _plain(translate_model_columns),
    _plain(replace_dummy_table),
    _plain(refuse_leftovers),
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


def translate(script: str, catalog: Catalog | None = None) -> str:
    """Rewrite the Db2 syntax in a script, and leave every other character as it is."""
    catalog = catalog or Catalog(None, [])
    statements = read_statements(script)
    for step in _STEPS:
        catalog.schema = None
        for statement in statements:
            catalog.schema = schema_set_by(statement, catalog.schema)
            step(Scope(statement, catalog))
        if (changed := "".join(statement.render() for statement in statements)) != script:
            script, statements = changed, read_statements(changed)
    return script
