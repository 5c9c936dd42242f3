"""Where an operand starts and ends, and what type it shows."""

from collections.abc import Callable
from enum import Enum, auto

from sqldi.db2.keywords import AI_FUNCTIONS, BEFORE_OPERAND, DURATION_UNITS, FIELDS
from sqldi.db2.statement import Statement, TokenKind


class Shape(Enum):
    NUMBER = auto()
    STRING = auto()
    DATE = auto()
    TIME = auto()
    TIMESTAMP = auto()
    # One of the three above.
    DATETIME = auto()
    INTERVAL = auto()


DATETIMES = (Shape.DATE, Shape.TIME, Shape.TIMESTAMP, Shape.DATETIME)
# By the first word of a type's name, which is also that of Db2's function for it.
TYPE_SHAPES = {
    **dict.fromkeys(
        ("smallint", "int", "integer", "bigint", "numeric", "decimal", "dec", "double", "real"),
        Shape.NUMBER,
    ),
    **dict.fromkeys(("text", "char", "character", "varchar"), Shape.STRING),
    "date": Shape.DATE,
    "time": Shape.TIME,
    "timestamp": Shape.TIMESTAMP,
    "interval": Shape.INTERVAL,
}
_REGISTERS = {
    "current_date": Shape.DATE,
    "localtime": Shape.TIME,
    "localtimestamp": Shape.TIMESTAMP,
}
_CALLS = TYPE_SHAPES | dict.fromkeys(
    (
        *("count", "sum", "avg", "abs", "round", "trunc", "floor", "ceil", "length", "extract"),
        *("days", "db2_minus", *FIELDS, *AI_FUNCTIONS),
    ),
    Shape.NUMBER,
)
_AS_FIRST_ARGUMENT = ("min", "max", "coalesce", "value", "nvl", "ifnull", "nullif", "db2_add")


def term_start(statement: Statement, last: int) -> int:
    """Return the start of the product, or the single operand, that ends here."""
    start = operand_start(statement, last)
    while statement.matches(start - 1, "*|/") and statement.follows_operand(start - 1):
        start = operand_start(statement, start - 2)
    return start


def sum_start(statement: Statement, last: int) -> int:
    start = term_start(statement, last)
    while statement.matches(start - 1, "+|-") and statement.follows_operand(start - 1):
        start = term_start(statement, start - 2)
    return start


def operand_start(statement: Statement, last: int) -> int:
    start = last
    if statement[last].key in DURATION_UNITS and statement.follows_operand(last):
        return operand_start(statement, last - 1)
    if statement[last].key == "end":
        start = _other_end_of_case(statement, last, -1)
    elif statement[last].key == ")":
        start = statement.partner(last)
        start -= statement[start - 1].is_name and statement[start - 1].key not in BEFORE_OPERAND
        if statement[start].key == "over":
            return operand_start(statement, start - 1)
    elif statement[last].kind is TokenKind.STRING and statement[last - 1].key in TYPE_SHAPES:
        start -= 1
    while statement[start - 1].key == "." and start > 0:
        start -= 2 if statement[start - 2].is_name else 1
    if statement.matches(start - 2, ": :"):
        return operand_start(statement, start - 3)
    is_signed = statement.matches(start - 1, "+|-") and not statement.follows_operand(start - 1)
    return max(start - is_signed, 0)


def term_at(statement: Statement, start: int) -> range:
    stop = _operand_stop(statement, start)
    while statement.matches(stop, "*|/"):
        stop = _operand_stop(statement, stop + 1)
    return range(start, stop)


def _operand_stop(statement: Statement, start: int) -> int:
    start += statement.matches(start, "+|-")
    if statement[start].key == "case":
        return _other_end_of_case(statement, start, 1) + 1
    stop = statement.name_at(start).stop
    if statement[stop].key == "(":
        stop = statement.partner(stop) + 1
    elif stop == start or (
        statement[start].key in TYPE_SHAPES and statement[stop].kind is TokenKind.STRING
    ):
        stop += 1
    if statement.matches(stop, "over ("):
        stop = statement.partner(stop + 1) + 1
    return _operand_stop(statement, stop + 2) if statement.matches(stop, ": :") else stop


def _other_end_of_case(statement: Statement, position: int, step: int) -> int:
    depth = 0
    for other in range(position, statement.span.stop if step > 0 else -1, step):
        depth += (statement[other].key == "case") - (statement[other].key == "end")
        if depth == 0:
            return other
    return position


def unwrapped(statement: Statement, span: range) -> range:
    while span and statement[span.start].key == "(" and statement.partner(span.start) == span[-1]:
        span = span[1:-1]
    return span


def signs(statement: Statement, span: range) -> list[int]:
    """Return the positions of a sum's pluses and minuses."""
    return [
        position
        for position in statement.outermost(span)
        if position > span.start
        and statement.matches(position, "+|-")
        and statement.follows_operand(position)
    ]


class Shapes:
    """Tells an expression's type, where its own words or its columns show it."""

    def __init__(self, statement: Statement, of_column: Callable[[range], Shape | None]) -> None:
        self._statement, self._of_column = statement, of_column

    def __call__(self, span: range) -> Shape | None:
        statement = self._statement
        span = unwrapped(statement, span)
        if not span or span.stop > statement.span.stop:
            return None
        if statement[span.start].key == "select":
            return self(term_at(statement, span.start + 1))
        if found := signs(statement, span):
            first, last = self(range(span.start, found[0])), self(range(found[-1] + 1, span.stop))
            if first in DATETIMES and last in DATETIMES:
                return Shape.NUMBER
            return last if first is Shape.INTERVAL else first
        keys = [statement[position].key for position in statement.outermost(span)]
        if "*" in keys or "/" in keys:
            return Shape.INTERVAL if "interval" in keys else Shape.NUMBER
        if ":" in keys:
            return TYPE_SHAPES.get(keys[-2] if keys[-1] == "(" else keys[-1])
        return self._of_operand(span)

    def _of_operand(self, span: range) -> Shape | None:
        statement = self._statement
        first, name = statement[span.start], statement.name_at(span.start)
        if first.kind is TokenKind.STRING:
            return Shape.STRING
        if first.kind is TokenKind.NUMBER or first.key in ("+", "-", "."):
            return Shape.NUMBER
        if name == span:
            return _REGISTERS.get(first.key) or self._of_column(name)
        if not name or statement[name.stop].key != "(":
            return TYPE_SHAPES.get(first.key)
        function, inside = statement[name[-1]].key, statement.inside(name.stop)
        if function == "cast":
            found = [p for p in statement.outermost(inside) if statement[p].key == "as"]
            return TYPE_SHAPES.get(statement[found[-1] + 1].key) if found else None
        if function in _AS_FIRST_ARGUMENT:
            return self(statement.items(inside)[0]) or (
                Shape.DATETIME if function == "db2_add" else None
            )
        return _CALLS.get(function)
