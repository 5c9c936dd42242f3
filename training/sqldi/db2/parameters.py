"""Parameter markers and host variables."""

from itertools import count

from sqldi.db2.statement import Statement, TokenKind, refusal


def number_parameters(statement: Statement) -> None:
    """Turn each `?` and `:name` into `$n`, in order. A name keeps its number."""
    tokens = (statement[position] for position in statement.span)
    taken = [int(token.key[1:]) for token in tokens if token.kind is TokenKind.PARAMETER]
    unused = count(max(taken, default=0) + 1)
    numbers: dict[str, int] = {}
    for start in statement.find("?|:"):
        if statement[start].key == "?":
            span, name = range(start, start + 1), f"?{start}"
        elif _starts_host_variable(statement, start):
            span = _host_variable(statement, start)
            name = "".join(statement[position].key for position in span)
            _require_input(statement, span)
        else:
            continue
        if name not in numbers:
            numbers[name] = next(unused)
        # $ would continue a word that stands right before it.
        blank = (
            " " if statement[start - 1].kind is TokenKind.WORD and not statement[start].gap else ""
        )
        statement.replace(span, f"{blank}${numbers[name]}")


def _starts_host_variable(statement: Statement, colon: int) -> bool:
    """Casts, array slices and labels have colons too, but right after an operand or a colon."""
    name = statement[colon + 1]
    is_attached = not statement[colon].gap and (
        statement[colon - 1].key == ":" or statement.follows_operand(colon)
    )
    return name.kind is TokenKind.WORD and not name.gap and not is_attached


def _host_variable(statement: Statement, colon: int) -> range:
    """COBOL's names hold hyphens, and a structure's field follows a dot."""
    stop = position = colon + 2
    while not statement[position].gap:
        token = statement[position]
        if token.kind is TokenKind.WORD:
            stop = position + 1
        elif token.kind is not TokenKind.NUMBER and token.key not in ("-", "."):
            break
        position += 1
    return range(colon, stop)


def _require_input(statement: Statement, variable: range) -> None:
    line = statement[variable.start].line
    if statement[variable.start - 1].key == "into":
        raise refusal(
            line,
            "INTO a host variable cannot be translated.",
            "Remove the INTO clause, and fetch the row with your driver.",
        )
    following = variable.stop + (statement[variable.stop].key == "indicator")
    if statement[following].key == ":" and statement[following + 1].kind is TokenKind.WORD:
        raise refusal(
            line,
            "an indicator variable cannot be translated.",
            "Remove it, and pass NULL as the parameter's value.",
        )
