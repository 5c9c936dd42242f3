"""Which column of which table a name in a statement means, as far as the catalog tells."""

from collections.abc import Iterator

from sqldi.db2.aliases import column_aliases, table_names
from sqldi.db2.catalog import Catalog, KnownTable
from sqldi.db2.operands import TYPE_SHAPES, Shape, Shapes
from sqldi.db2.selects import TableReference, find_selects, written_tables
from sqldi.db2.statement import Statement, Token, TokenKind, refusal
from sqldi.errors import InputError
from sqldi.names import find_column


def folded(token: Token) -> str:
    """Return the name that PostgreSQL reads."""
    is_quoted = token.kind is TokenKind.QUOTED_NAME
    return token.key[1:-1].replace('""', '"') if is_quoted else token.key


class Scope:
    def __init__(self, statement: Statement, catalog: Catalog) -> None:
        self.statement, self.catalog = statement, catalog
        self.shape = Shapes(statement, self._shape_of_column)
        self._selects = find_selects(statement)
        self._written = list(written_tables(statement))
        self.references = [*(t for select in self._selects for t in select.tables), *self._written]
        self._own_names = {folded(statement[p]) for p in table_names(statement, self._selects)}
        self._aliases = {select: set(column_aliases(statement, select)) for select in self._selects}

    def table(self, reference: TableReference) -> KnownTable | None:
        name = self.statement.name_at(reference.source.start)
        parts = [folded(self.statement[position]) for position in name[::2]]
        is_cte = len(parts) == 1 and parts[0] in self._own_names and not self._is_alias(parts[0])
        return None if is_cte or name != reference.source else self.catalog.table(parts)

    def column(self, name: range) -> tuple[KnownTable, str] | None:
        """Find a column as it is written, or else by Db2's name for it."""
        token = self.statement[name[-1]]
        wanted, tables = folded(token), list(self._tables_for(name))
        if exact := next((table for table in tables if wanted in table.types), None):
            return exact, wanted
        try:
            found = find_column(wanted, {column for table in tables for column in table.types})
        except InputError as error:
            raise refusal(token.line, error.message, "Write its name exactly.") from None
        return next(((table, found) for table in tables if found and found in table.types), None)

    def _tables_for(self, name: range) -> Iterator[KnownTable]:
        statement, wanted = self.statement, folded(self.statement[name[-1]])
        around = [select for select in reversed(self._selects) if name.start in select.span]
        references = [*(t for select in around for t in select.tables), *self._written]
        qualifier = folded(statement[name[-3]]) if len(name) > 1 else None
        named = [reference for reference in references if self._name_of(reference) == qualifier]
        if named and (table := self.table(named[0])):
            yield table
            return
        defining = [
            select
            for select, aliases in self._aliases.items()
            if any(folded(statement[alias]) == wanted for alias in aliases)
        ]
        if not defining and wanted not in self._own_names:
            # A sub-select passes the names of its tables' columns on.
            yield from filter(None, map(self.table, [*references, *self.references]))
        elif around and qualifier is None:
            is_sorted_by = around[0] in defining and around[0].clause_of(name.start) == "order by"
            tables = [self.table(reference) for reference in around[0].tables]
            if all(tables) and not (is_sorted_by and self._stands_alone(name)):
                yield from filter(None, tables)

    def _stands_alone(self, name: range) -> bool:
        """Only by itself does a name in ORDER BY mean a result column."""
        return self.statement.matches(name.start - 1, "by|,") and not self.statement.matches(
            name.stop, "+|-|*|/|:"
        )

    def _name_of(self, reference: TableReference) -> str:
        last = reference.source.stop - 1 if reference.alias is None else reference.alias
        return folded(self.statement[last])

    def _is_alias(self, name: str) -> bool:
        return any(r.alias is not None and self._name_of(r) == name for r in self.references)

    def _shape_of_column(self, name: range) -> Shape | None:
        found = self.column(name)
        return TYPE_SHAPES.get(found[0].types[found[1]].split()[0]) if found else None
