"""Aliases that Db2 accepts and PostgreSQL reserves."""

from collections.abc import Iterator

from sqldi.db2.keywords import POSTGRES_NEEDS_AS, POSTGRES_RESERVED, POSTGRES_VALUES, QUERY_SYNTAX
from sqldi.db2.selects import Select, find_selects
from sqldi.db2.statement import Statement, Token, TokenKind

RESERVED_NAMES = POSTGRES_RESERVED - QUERY_SYNTAX


def quote(word: Token) -> None:
    """Quote in lower case, which is how PostgreSQL reads the word after a dot."""
    word.output = f'"{word.key}"'


def quote_reserved_aliases(statement: Statement) -> None:
    selects = find_selects(statement)
    aliases = set(table_names(statement, selects))
    for select in selects:
        for alias in column_aliases(statement, select):
            aliases.add(alias)
            if statement[alias].key in POSTGRES_NEEDS_AS and statement[alias - 1].key != "as":
                quote(statement[alias])

    for word in {statement[alias].key for alias in aliases} & RESERVED_NAMES:
        definitions = [alias for alias in aliases if statement[alias].key == word]
        for position in statement.find(word):
            if position in aliases or _is_reference(statement, position, definitions, selects):
                quote(statement[position])


def table_names(statement: Statement, selects: list[Select]) -> Iterator[int]:
    """Yield the names that the statement gives to tables and CTEs, and lists for their columns."""
    yield from _cte_names(statement)
    for select in selects:
        yield from _table_aliases(statement, select)


def column_aliases(statement: Statement, select: Select) -> Iterator[int]:
    for item in statement.items(select.clauses["select"]):
        if len(item) > 1 and (
            statement[item[-2]].key == "as" or _ends_in_bare_alias(statement, item)
        ):
            yield item[-1]


def _ends_in_bare_alias(statement: Statement, item: range) -> bool:
    last = item[-1]
    keys = [statement[p].key for p in statement.outermost(item) if statement[p - 1].key != "."]
    closes_case = statement[last].key == "end" and keys.count("end") <= keys.count("case")
    return statement.follows_operand(last) and not (
        closes_case
        or statement.matches(last, "isnull|notnull")
        or statement.matches(last - 3, ": : double|character")
        or (statement[last - 2].key == "interval" and statement[last - 1].kind is TokenKind.STRING)
    )


def _table_aliases(statement: Statement, select: Select) -> Iterator[int]:
    for table in select.tables:
        if table.alias is not None:
            yield table.alias
            if statement[table.alias + 1].key == "(":
                yield from statement.inside(table.alias + 1)


def _cte_names(statement: Statement) -> Iterator[int]:
    for keyword in statement.find("as ("):
        has_columns = statement[keyword - 1].key == ")"
        name = (statement.partner(keyword - 1) if has_columns else keyword) - 1
        if statement.matches(name - 1, "with|recursive|,"):
            yield from range(name, keyword)


def _is_reference(
    statement: Statement, position: int, definitions: list[int], selects: list[Select]
) -> bool:
    """Tell whether this word refers to the alias or is the keyword, as in ORDER BY desc DESC."""
    if statement.matches(position - 1, ".|is") or statement.matches(position - 2, "trim ("):
        return False
    if statement[position + 1].key == ".":
        return True
    if statement.follows_operand(position) or statement.matches(position + 1, "(|["):
        return False
    return statement[position].key not in POSTGRES_VALUES or any(
        _is_visible(definition, position, selects) for definition in definitions
    )


def _is_visible(definition: int, position: int, selects: list[Select]) -> bool:
    """Tell whether the alias can be used here. In its own SELECT, only ORDER BY sees it."""
    around = [select for select in selects if definition in select.span]
    return (
        not around
        or around[-1].clause_of(definition) != "select"
        or around[-1].clause_of(position) in (None, "order by")
    )
