"""Db2's scalar functions that PostgreSQL lacks, or that give another result there.

A translation ends in a cast with ::, which is not Db2's, so that a second one leaves it alone.
"""

from sqldi.db2.keywords import AI_FUNCTIONS, FIELDS
from sqldi.db2.operands import Shape, signs, unwrapped
from sqldi.db2.scope import Scope
from sqldi.db2.statement import Statement, TokenKind, refusal

_INTEGERS = ("smallint", "int", "integer", "bigint")
_DECIMALS = ("decimal", "dec")
_ROUNDINGS = ("round", "trunc", "truncate")
_TRIMS = {
    "b": "btrim",
    "l": "ltrim",
    "t": "rtrim",
    "both": "btrim",
    "leading": "ltrim",
    "trailing": "rtrim",
}
_RENAMED = {
    "value": "COALESCE",
    "nvl": "COALESCE",
    "ifnull": "COALESCE",
    "ucase": "upper",
    "lcase": "lower",
    "posstr": "strpos",
}
# Each template has three parts: what replaces the function's name, what goes before its argument,
# and what replaces its ")". The cast lets a string or an untyped parameter stand for a date.
_TEMPLATES = {
    **{
        field: ("EXTRACT", f"{field.upper()} FROM CAST(", f" AS {source}))::integer")
        for field, source in FIELDS.items()
    },
    "second": ("trunc", "EXTRACT(SECOND FROM CAST(", " AS time)))::integer"),
    # Day 1 is 0001-01-01.
    "days": ("", "EXTRACT(JULIAN FROM CAST(", " AS date))::integer - 1721425)"),
    "double": ("CAST", "", " AS double precision)"),
    "time": ("CAST", "", " AS time)"),
    "timestamp": ("CAST", "", " AS timestamp)"),
}
_OTHERS = ("char", "varchar", "strip", "concat", "cast")


def translate_functions(scope: Scope) -> None:
    statement = scope.statement
    known = [*_TEMPLATES, *_INTEGERS, *_DECIMALS, *_ROUNDINGS, *_RENAMED, *_OTHERS, *AI_FUNCTIONS]
    # An inner call comes first, so that an outer one can add to its text.
    for name in reversed(statement.find(f"{'|'.join(known)} (")):
        if statement.matches(name - 2, "sysibm ."):
            statement[name - 2].output = statement[name - 1].output = ""
        elif not statement.is_call(name):
            continue
        arguments = statement.items(statement.inside(name + 1))
        if all(arguments):
            _translate(scope, name, statement[name].key, arguments)
    for position in statement.find("concat"):
        if statement.follows_operand(position) and not statement.matches(position - 1, "as"):
            goes_on = statement[position + 1].key not in ("", ",", ")", "from")
            statement[position].output = "||" if goes_on else statement[position].output


def _translate(scope: Scope, name: int, function: str, arguments: list[range]) -> None:
    statement = scope.statement
    if function in _TEMPLATES and len(arguments) == 1:
        is_type = function in ("time", "timestamp") and _is_number(statement, arguments[0])
        if not is_type and not (
            function in FIELDS and _field_of_difference(scope, name, arguments[0])
        ):
            _apply(statement, name, *_TEMPLATES[function])
    elif function in (*_INTEGERS, *_DECIMALS):
        _translate_conversion(scope, name, arguments)
    elif function in _ROUNDINGS:
        _translate_rounding(statement, name, arguments)
    elif function in ("char", "varchar"):
        _translate_char(scope, name, arguments)
    elif function == "strip":
        _translate_strip(statement, name, arguments)
    elif function == "cast":
        _translate_cast(scope, name, arguments[0])
    elif function == "concat" and len(arguments) == 2 and not statement.follows_operand(name):
        # PostgreSQL's own would pass over a NULL.
        _apply(statement, name, "", "CAST(", " AS text))")
        statement[arguments[0].stop].output = " AS text) || CAST("
    elif function in _RENAMED:
        statement[name].output = _RENAMED[function]


def _apply(statement: Statement, name: int, head: str, opening: str, closing: str) -> None:
    statement[name].output = head
    statement[name + 1].output += opening
    statement[statement.partner(name + 1)].output = closing


def _field_of_difference(scope: Scope, name: int, argument: range) -> bool:
    """YEAR(a - b) is the number of whole years between the two."""
    statement, field = scope.statement, scope.statement[name].key
    span = unwrapped(statement, argument)
    minus = (signs(statement, span) or [name])[-1]
    other = scope.shape(range(minus + 1, span.stop))
    if statement[minus].key != "-" or other in (Shape.NUMBER, Shape.INTERVAL):
        return False
    _apply(statement, name, "trunc", f"EXTRACT({field.upper()} FROM ", "))::integer")
    for wrapping in (*range(argument.start, span.start), *range(span.stop, argument.stop)):
        statement[wrapping].output = ""
    if FIELDS[field] == "date":
        statement.wrap(span, "age(CAST(", " AS timestamp))")
        statement[minus].output = "AS timestamp), CAST("
        statement[minus].gap = statement[minus].gap or " "
    return True


def _translate_conversion(scope: Scope, name: int, arguments: list[range]) -> None:
    """Db2 cuts off the digits that a cast in PostgreSQL would round."""
    statement, (value, *modifiers) = scope.statement, arguments
    function = statement[name].key
    is_type = function in _DECIMALS and len(arguments) < 3 and _is_number(statement, value)
    most = 2 if function in _DECIMALS else 0
    if is_type or len(modifiers) > most or not all(_is_number(statement, m) for m in modifiers):
        return
    sizes = [statement[modifier.start].key for modifier in modifiers]
    _truncate(scope, name, value, function if function in _INTEGERS else "numeric", sizes)


def _translate_cast(scope: Scope, name: int, inside: range) -> None:
    statement = scope.statement
    found = [
        position for position in statement.outermost(inside) if statement[position].key == "as"
    ]
    if not found or found[-1] == inside.start:
        return
    value, target = range(inside.start, found[-1]), statement[found[-1] + 1].key
    sizes = [statement[p].key for p in range(found[-1] + 3, inside.stop - 1, 2)]
    is_whole = _is_number(statement, value) or statement.matches(value.start, "null|count")
    is_sized = len(inside) - len(value) in (2, 3 + 2 * len(sizes)) and all(map(str.isdigit, sizes))
    if not is_sized or (is_whole and value.stop == statement.name_at(value.start).stop):
        return
    if target in _INTEGERS:
        _truncate(scope, name, value, target, [])
    elif target in _DECIMALS or (target == "numeric" and sizes):
        _truncate(scope, name, value, "numeric", sizes)


def _truncate(scope: Scope, name: int, value: range, target: str, sizes: list[str]) -> None:
    statement, close = scope.statement, scope.statement.partner(name + 1)
    is_plain = scope.shape(value) in (Shape.NUMBER, Shape.STRING) or (
        len(value) == 1 and not statement[value.start].is_name
    )
    opening, closing = ("CAST(", " AS numeric)") if is_plain else ("sqldi.db2_number(", ")")
    scale = "".join(f", {each}" for each in sizes[1:])
    modifier = f"({', '.join(sizes)})" if sizes else ""
    statement.replace(range(value.stop, close + 1), "")
    _apply(statement, name, "trunc", opening, f"{closing}{scale})::{target}{modifier}")


def _translate_rounding(statement: Statement, name: int, arguments: list[range]) -> None:
    """PostgreSQL rounds to a number of digits only in numeric, and scores are floats."""
    if statement[arguments[-1].start].kind is TokenKind.STRING:  # the unit of a timestamp
        return
    if statement[name].key == "truncate":
        statement[name].output = "trunc"
    value = arguments[0]
    if len(arguments) == 2 and not _is_numeric(statement, value):
        statement[name + 1].output += "CAST("
        statement[value.stop].output = " AS numeric),"


def _translate_char(scope: Scope, name: int, arguments: list[range]) -> None:
    statement, (value, *rest) = scope.statement, arguments
    if statement.follows_operand(name):  # A column's type.
        return
    option = statement[rest[0].start] if rest else None
    if len(rest) > 1 or (
        option and not option.key.isdigit() and option.key not in ("iso", "usa", "eur", "jis")
    ):
        raise refusal(
            statement[name].line,
            f"{statement[name].output} cannot be translated with these arguments.",
            "Write to_char(x, format).",
        )
    is_untyped = len(value) == 1 and statement[value.start].kind in (
        TokenKind.STRING,
        TokenKind.PARAMETER,
    )
    if is_untyped:
        statement.wrap(value, "", "::date" if option and option.is_name else "::text")
    if option and option.is_name:
        option.output = f"'{option.key.upper()}'"
    elif option:
        statement.replace(range(value.stop, rest[0].stop), "")
        statement[rest[0].stop].output += f"::{statement[name].key}({option.key})"
    statement[name].output = "sqldi.db2_char"


def _translate_strip(statement: Statement, name: int, arguments: list[range]) -> None:
    value, *rest = arguments
    side = statement[rest[0].start].key if rest else "b"
    if side in _TRIMS:
        statement[name].output = _TRIMS[side]
        statement.wrap(value, "CAST(", " AS text)")
        if rest:
            statement.replace(range(value.stop, rest[0].stop), "")


def _is_number(statement: Statement, span: range) -> bool:
    return len(span) == 1 and statement[span.start].key.isdigit()


def _is_numeric(statement: Statement, span: range) -> bool:
    if statement.matches(span.start, "sqldi . db2_number ("):
        return statement.partner(span.start + 3) == span[-1]
    return (
        statement.matches(span.start, "cast (")
        and statement.partner(span.start + 1) == span[-1]
        and statement.matches(span.stop - 3, "as numeric")
    )
