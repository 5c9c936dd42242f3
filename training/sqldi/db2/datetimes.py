"""CURRENT DATE and its like, Db2's spellings of times, and arithmetic with them."""

import re

from sqldi.db2.keywords import DURATION_UNITS, FIELDS
from sqldi.db2.operands import DATETIMES, Shape, operand_start, sum_start, term_at
from sqldi.db2.scope import Scope
from sqldi.db2.statement import Statement, TokenKind

# Db2's CURRENT TIME and CURRENT TIMESTAMP have no time zone, unlike PostgreSQL's.
_REGISTERS = {
    "date": "CURRENT_DATE",
    "time": "LOCALTIME",
    "timestamp": "LOCALTIMESTAMP",
    "schema": "CURRENT_SCHEMA",
    "sqlid": "CURRENT_USER",
    "server": "CURRENT_CATALOG",
}
# In Db2 the separators tell the order of a date, whatever the session's settings.
_SPELLINGS = {
    r"(\d{4}-\d\d?-\d\d?)[- ](\d\d?)\.(\d\d)\.(\d\d(?:\.\d+)?)": r"\1 \2:\3:\4",
    r"(\d\d?)\.(\d\d?)\.(\d{4})": r"\3-\2-\1",
    r"(\d\d?)/(\d\d?)/(\d{4})": r"\3-\1-\2",
    r"(\d\d?)\.(\d\d)\.(\d\d)": r"\1:\2:\3",
    r"(\d\d?)\.(\d\d)": r"\1:\2",
}
_TAKES_DATETIME = "|".join([*FIELDS, "days", "date", "time", "timestamp"])
_DATE_NAME = re.compile("date|(^|_)dt($|_)")


def translate_registers(statement: Statement) -> None:
    for start in statement.find(f"current {'|'.join(_REGISTERS)}"):
        if statement[start - 1].key != ".":
            statement.replace(range(start, start + 2), _REGISTERS[statement[start + 1].key])


def translate_spellings(scope: Scope) -> None:
    """A string is changed only where it must be a date or a time."""
    statement = scope.statement
    for position in statement.span:
        token = statement[position]
        for spelling, standard in _SPELLINGS.items() if token.kind is TokenKind.STRING else ():
            if (found := re.fullmatch(spelling, token.text.strip())) and _is_datetime(
                scope, position
            ):
                token.output = f"'{found.expand(standard)}'"


def _is_datetime(scope: Scope, literal: int) -> bool:
    statement = scope.statement
    if (
        statement.matches(literal - 1, "date|time|timestamp")
        or statement.matches(literal + 1, "as date|time|timestamp")
        or (
            statement.matches(literal - 2, f"{_TAKES_DATETIME} (")
            and statement[literal + 1].key != "|"
        )
    ):
        return True
    operator = literal - 1
    if statement.matches(literal - 3, "between") and statement[operator].key == "and":
        operator -= 2
    if not statement.matches(operator, "=|<|>|-|between"):
        after = term_at(statement, literal + 2)
        return statement[literal + 1].key == "-" and scope.shape(after) in DATETIMES
    last = operator - 1 - statement.matches(operator - 1, "<|>|!|not")
    return scope.shape(range(sum_start(statement, last), last + 1)) in DATETIMES


def translate_durations(scope: Scope) -> None:
    """Left alone, the unit in `SELECT due + 2 MONTHS` would be read as an alias."""
    statement = scope.statement
    for position in statement.find("|".join(DURATION_UNITS)):
        if (
            not statement.follows_operand(position)
            or statement[position - 1].kind is TokenKind.STRING
        ):
            continue
        unit, sign = (
            statement[position].key.removesuffix("s"),
            operand_start(statement, position - 1) - 1,
        )
        # PostgreSQL would make a date a timestamp.
        may_be_date = unit in ("year", "month", "day")
        if statement.matches(sign, "+|-") and statement.follows_operand(sign):
            statement[position].output = f"* INTERVAL '1 {unit}'"
            if may_be_date:
                _keep_type(scope, range(sum_start(statement, sign - 1), sign), position)
        elif statement[position + 1].key == "+" and not statement.follows_operand(sign + 1):
            statement[position].output = f"* INTERVAL '1 {unit}'"
            other = term_at(statement, position + 2)
            if may_be_date and other.stop <= statement.span.stop:
                statement.wrap(range(sign + 1, other.stop), "sqldi.db2_add(span => ", ")")
                statement[position + 1].output = ", start =>"
                statement[position + 1].close_up()


def _keep_type(scope: Scope, start: range, unit: int) -> None:
    statement, sign = scope.statement, scope.statement[start.stop]
    shape = scope.shape(term_at(statement, start.start))
    if shape is Shape.DATE:
        statement.wrap(range(start.start, unit + 1), "CAST(", " AS date)")
    elif shape is not Shape.TIMESTAMP:
        statement[unit].output = statement[unit].output.replace("'1", f"'{sign.key.strip('+')}1")
        statement.wrap(range(start.start, unit + 1), "sqldi.db2_add(", ")")
        sign.output = ","
        sign.close_up()


def translate_differences(scope: Scope) -> None:
    """Db2 counts the years, months and days between two dates, where PostgreSQL counts days."""
    statement = scope.statement
    for minus in statement.find("-"):
        if not statement.follows_operand(minus):
            continue
        left, right = range(sum_start(statement, minus - 1), minus), term_at(statement, minus + 1)
        if right.stop > statement.span.stop or statement.matches(
            left.start - 4, "extract ( hour|minute|second from"
        ):
            continue
        shapes = {scope.shape(left), scope.shape(right)}
        if shapes & {*DATETIMES} and shapes.isdisjoint({Shape.NUMBER, Shape.INTERVAL}):
            statement.wrap(range(left.start, right.stop), "sqldi.db2_minus(", ")")
            statement[minus].output = ","
            statement[minus].close_up()
        elif shapes == {None} and any(
            _DATE_NAME.search(statement[each[-1]].key) for each in (left, right)
        ):
            scope.catalog.remark(
                statement[minus].line,
                f"if {statement[left[-1]].output} is a date, write DATE() around it, to get Db2's "
                "yyyymmdd for the difference and not a number of days.",
            )
