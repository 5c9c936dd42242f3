"""Db2 SQL in, PostgreSQL out."""

from sqldi.db2.aliases import quote_reserved_aliases
from sqldi.db2.clauses import drop_access_clauses, replace_dummy_table
from sqldi.db2.datetimes import translate_durations, translate_registers
from sqldi.db2.functions import translate_functions
from sqldi.db2.lexer import read_statements
from sqldi.db2.model_columns import translate_model_columns
from sqldi.db2.parameters import number_parameters

# Each step reads the output of the one before, and so has less of Db2's syntax to know. None adds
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


def translate(script: str) -> str:
    """Rewrite the Db2 syntax in a script, and leave every other character as it is."""
    for step in _STEPS:
        statements = read_statements(script)
        for statement in statements:
            step(statement)
        script = "".join(statement.render() for statement in statements)
    return script
