"""The outline of each SELECT in a statement: its clauses and its tables."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqldi.db2.keywords import QUERY_SYNTAX
from sqldi.db2.statement import Statement, TokenKind

_CLAUSES = ("select", "from", "where", "group by", "having", "order by")
_ENDINGS = (
    "union|intersect|except",
    "fetch first|next",
    "for update|share",
    "with check|cascaded|local|no|data",
)
_DISTINCT_FROM = "is|not distinct from"
_JOINS = ("left|right|full|inner|cross|natural|outer join", "left|right|full outer join")


@dataclass(frozen=True)
class TableReference:
    source: range  # a name, or something in parentheses
    alias: int | None


@dataclass(frozen=True, eq=False)
class Select:
    span: range
    clauses: dict[str, range]  # what follows the keywords
    tables: list[TableReference]

    def clause_of(self, position: int) -> str | None:
        return next((name for name, span in self.clauses.items() if position in span), None)


def find_selects(statement: Statement) -> list[Select]:
    """Every SELECT, each after those that contain it."""
    return [_read_select(statement, start) for start in statement.find("select")]


def written_tables(statement: Statement) -> Iterator[TableReference]:
    for opening in ("update", "insert|merge into", "delete from"):
        for start in statement.find(opening):
            name = statement.name_at(start + len(opening.split()))
            has_alias = not statement.matches(name.stop, "set|values")
            if name and not statement.matches(start - 1, "for|then|do"):
                yield TableReference(name, _alias_at(statement, name.stop) if has_alias else None)


def _read_select(statement: Statement, start: int) -> Select:
    starts: dict[str, int] = {}
    stop = statement.span.stop
    for position in statement.outermost(range(start, stop)):
        is_name = statement[position].is_name and statement.matches(position - 1, ".|as")
        if (is_name and position != start) or statement.matches(position - 2, _DISTINCT_FROM):
            continue
        if _ends_select(statement, position):
            stop = position
            break
        starts |= {name: position for name in _CLAUSES if statement.matches(position, name)}

    bounds = [*sorted(starts.values()), stop]
    clauses = {
        name: range(position + len(name.split()), bounds[bounds.index(position) + 1])
        for name, position in starts.items()
    }
    tables = list(_read_tables(statement, clauses.get("from", range(0))))
    return Select(range(start, stop), clauses, tables)


def _ends_select(statement: Statement, position: int) -> bool:
    if statement.matches(position, "limit|offset"):
        # Either may be a name, but then no number follows.
        return statement[position + 1].kind in (TokenKind.NUMBER, TokenKind.PARAMETER)
    return statement[position].key == ")" or any(
        statement.matches(position, ending) for ending in _ENDINGS
    )


def _read_tables(statement: Statement, span: range) -> Iterator[TableReference]:
    for position in statement.outermost(span):
        if position != span.start and not statement.matches(position - 1, ",|join"):
            continue
        stop = statement.name_at(position).stop
        if statement[stop].key == "(":
            if stop == position and not statement.matches(stop + 1, "select|with|values"):
                yield from _read_tables(statement, statement.inside(stop))
            stop = statement.partner(stop) + 1
        yield TableReference(
            range(position, stop), _alias_at(statement, stop) if stop in span else None
        )


def _alias_at(statement: Statement, position: int) -> int | None:
    if statement[position].key == "as":
        return position + 1
    is_syntax = (
        statement[position].key in QUERY_SYNTAX
        or any(statement.matches(position, join) for join in _JOINS)
        or statement.matches(position, "tablesample system|bernoulli")
    )
    return position if statement[position].is_name and not is_syntax else None
