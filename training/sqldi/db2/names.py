"""Db2's names for a database's tables and columns, and the letter case of its values."""

import re
from collections.abc import Iterator

from sqldi.db2.keywords import AI_FUNCTIONS, POSTGRES_RESERVED, QUERY_SYNTAX
from sqldi.db2.scope import Scope, folded
from sqldi.db2.statement import Statement, TokenKind


def spelled(name: str) -> str:
    """Write a name as SQL needs it."""
    is_plain = re.fullmatch("[a-z_][a-z0-9_]*", name) and name not in POSTGRES_RESERVED
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def resolve_tables(scope: Scope) -> None:
    """In Db2, "CHURN" and churn are one name."""
    statement = scope.statement
    for reference in scope.references:
        parts = [statement[position] for position in statement.name_at(reference.source.start)[::2]]
        quoted = {p.key for p in parts if p.kind is TokenKind.QUOTED_NAME and p.key.isupper()}
        lowered = [folded(part).lower() if part.key in quoted else folded(part) for part in parts]
        if quoted and not scope.table(reference) and scope.catalog.table(lowered):
            for position in statement.span:
                is_table = position in reference.source or statement[position + 1].key == "."
                if is_table and statement[position].key in quoted:
                    statement[position].output = statement[position].key.lower()


def resolve_columns(scope: Scope) -> None:
    statement = scope.statement
    sources = {reference.source.start for reference in scope.references}
    for name in _column_names(statement):
        token = statement[name[-1]]
        found = None if name.start in sources else scope.column(name)
        if found and found[1] != folded(token):
            scope.catalog.remark(token.line, f"{token.output} was taken for the column {found[1]}.")
            token.output = spelled(found[1])


def _column_names(statement: Statement) -> Iterator[range]:
    """Yield the names that stand where an operand can."""
    for start in statement.span:
        name = statement.name_at(start)
        is_operand = statement.matches(start - 1, "set|column") or not (
            statement.follows_operand(start)
            or statement.matches(start - 1, ".|:")
            or statement.matches(start - 2, "extract|over (")
        )
        is_keyword = len(name) == 1 and statement[start].key in QUERY_SYNTAX | {"user", "end"}
        goes_on = (
            statement.matches(name.stop, "(|.") or statement[name.stop].kind is TokenKind.STRING
        )
        if name and start > 0 and is_operand and not is_keyword and not goes_on:
            yield name


def check_literals(scope: Scope) -> None:
    statement = scope.statement
    for position, column in (*_scored_literals(statement), *_compared_literals(statement)):
        token = statement[position]
        if token.kind is TokenKind.STRING and column and (found := scope.column(column)):
            scope.catalog.check_literal(*found, token.text, token.line)


def _scored_literals(statement: Statement) -> Iterator[tuple[int, range]]:
    """Yield each argument's start, with its own model column or the one that it borrows."""
    for name in statement.find(f"{'|'.join(AI_FUNCTIONS)} ("):
        arguments = statement.items(statement.inside(name + 1))
        starts = [
            each.start + 4 * statement.matches(each.start + 1, "using model column")
            for each in arguments
        ]
        columns = [statement.name_at(start) for start in starts]
        for place, argument in enumerate(arguments):
            partners = {"ai_similarity": place ^ 1, "ai_analogy": place ^ 2}
            partner = partners.get(statement[name].key, 0) % len(arguments)
            yield argument.start, columns[place] or columns[partner]


def _compared_literals(statement: Statement) -> Iterator[tuple[int, range]]:
    for name in _column_names(statement):
        after = name.stop + (statement[name.stop].key == "not")
        if statement.matches(after, "in ("):
            yield from ((position, name) for position in statement.inside(after + 1))
        elif statement.matches(after, "<|! >|="):
            yield after + 2, name
        elif statement[after].key == "=":
            yield after + 1, name
