"""CURRENT DATE and its like, and durations such as 30 DAYS."""

from sqldi.db2.keywords import BEFORE_OPERAND
from sqldi.db2.statement import Statement, TokenKind

# Db2's CURRENT TIME and CURRENT TIMESTAMP have no time zone, unlike PostgreSQL's.
_REGISTERS = {"date": "CURRENT_DATE", "time": "LOCALTIME", "timestamp": "LOCALTIMESTAMP"}
_UNITS = ("year", "month", "day", "hour", "minute", "second", "microsecond")


def translate_registers(statement: Statement) -> None:
    for start in statement.find(f"current {'|'.join(_REGISTERS)}"):
        if statement[start - 1].key != ".":
            statement.replace(range(start, start + 2), _REGISTERS[statement[start + 1].key])


def translate_durations(statement: Statement) -> None:
    """Left alone, the unit in `SELECT due + 2 MONTHS` would be read as an alias."""
    for position in statement.find("|".join(f"{unit}|{unit}s" for unit in _UNITS)):
        if (
            not statement.follows_operand(position)
            or statement[position - 1].kind is TokenKind.STRING
        ):
            continue
        amount = _start_of_operand(statement, position - 1)
        sign = amount - 1
        is_second_term = statement.matches(sign, "+|-") and (
            statement.follows_operand(sign) or statement.matches(sign - 1, "+|-")
        )
        is_first_term = statement[position + 1].key == "+" and not statement.follows_operand(amount)
        if is_first_term or is_second_term:
            unit = statement[position]
            unit.output = f"* INTERVAL '1 {unit.key.removesuffix('s')}'"


def _start_of_operand(statement: Statement, last: int) -> int:
    start = last
    if statement[last].key == ")":
        start = statement.partner(last)
        if statement[start - 1].is_name and statement[start - 1].key not in BEFORE_OPERAND:
            start -= 1
    while statement[start - 1].key == ".":
        start -= 2
    return start
