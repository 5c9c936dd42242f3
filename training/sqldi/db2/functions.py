"""Db2's scalar functions that PostgreSQL lacks, or lacks for a score's type."""

from sqldi.db2.keywords import AI_FUNCTIONS
from sqldi.db2.statement import Statement, TokenKind

# The cast lets a field be read from a string or an untyped parameter, as in Db2.
_FIELDS = {
    "year": "date",
    "quarter": "date",
    "month": "date",
    "day": "date",
    "hour": "time",
    "minute": "time",
}
_INTEGERS = ("smallint", "int", "integer", "bigint")

# Each template has three parts: what replaces the function's name, what goes before its argument,
# and what replaces its ")".
_TEMPLATES = {
    **{
        field: ("CAST(EXTRACT", f"{field.upper()} FROM CAST(", f" AS {source})) AS integer)")
        for field, source in _FIELDS.items()
    },
    **{name: ("CAST(trunc", "CAST(", f" AS numeric)) AS {name})") for name in _INTEGERS},
    "double": ("CAST", "", " AS double precision)"),
}
_DECIMALS = ("decimal", "dec")
_ROUNDINGS = ("round", "trunc", "truncate")


def translate_functions(statement: Statement) -> None:
    known = "|".join([*_TEMPLATES, *_DECIMALS, *_ROUNDINGS, *AI_FUNCTIONS])
    for name in statement.find(f"{known} ("):
        if statement.matches(name - 2, "sysibm ."):
            statement[name - 2].output = statement[name - 1].output = ""
        elif not _is_call(statement, name):
            continue
        function = statement[name].key
        arguments = statement.items(statement.inside(name + 1))
        if not all(arguments):
            continue
        if function in _TEMPLATES and len(arguments) == 1:
            _apply(statement, name, *_TEMPLATES[function])
        elif function in _DECIMALS:
            _translate_decimal(statement, name, arguments)
        elif function in _ROUNDINGS:
            _translate_rounding(statement, name, arguments)


def _is_call(statement: Statement, name: int) -> bool:
    """Tell a built-in's call from another schema's function, a type, or a table's column list."""
    return not (
        statement.matches(name - 1, ".|:|)|as|into|table|view|function")
        or statement.matches(statement.partner(name + 1) + 1, "as (")
    )


def _apply(statement: Statement, name: int, head: str, opening: str, closing: str) -> None:
    statement[name].output = head
    statement[name + 1].output += opening
    statement[statement.partner(name + 1)].output = closing


def _translate_decimal(statement: Statement, name: int, arguments: list[range]) -> None:
    """Db2 cuts off the digits that a cast in PostgreSQL would round."""
    value, *modifiers = arguments
    is_type = len(arguments) < 3 and _is_number(statement, value)
    if is_type or len(arguments) > 3 or not all(_is_number(statement, m) for m in modifiers):
        return
    if not modifiers:
        _apply(statement, name, "trunc", "CAST(", " AS numeric))")
        return
    scale = statement[modifiers[1].start].key if len(modifiers) == 2 else "0"
    _apply(statement, name, "CAST(trunc", "CAST(", "))")
    statement[value.stop].output = f" AS numeric), {scale}) AS numeric("
    statement[value.stop + 1].close_up()


def _translate_rounding(statement: Statement, name: int, arguments: list[range]) -> None:
    """PostgreSQL rounds to a number of digits only in numeric, and scores are floats."""
    if statement[arguments[-1].start].kind is TokenKind.STRING:  # the unit of a timestamp
        return
    if statement[name].key == "truncate":
        statement[name].output = "trunc"
    value = arguments[0]
    if len(arguments) == 2 and not _is_cast_to_numeric(statement, value):
        statement[name + 1].output += "CAST("
        statement[value.stop].output = " AS numeric),"


def _is_number(statement: Statement, span: range) -> bool:
    return len(span) == 1 and statement[span.start].key.isdigit()


def _is_cast_to_numeric(statement: Statement, span: range) -> bool:
    return (
        statement.matches(span.start, "cast (")
        and statement.partner(span.start + 1) == span[-1]
        and statement.matches(span.stop - 3, "as numeric")
    )
