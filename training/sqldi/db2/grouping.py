"""Translating USING MODEL COLUMN where a grouped query does not group by that column.

PostgreSQL rejects a reference to such a column, and its name as a string would not say which table
is meant. So the query gains a stand-in: the column again, from an outer join that never matches. It
leads to the same model, and is always NULL, so grouping by it splits no group.
"""

from sqldi.db2.clauses import is_dummy_table
from sqldi.db2.keywords import AGGREGATES
from sqldi.db2.selects import Select, find_selects
from sqldi.db2.statement import Statement

_AFTER_GROUPING = ("select", "having", "order by")


class StandIns:
    """Collects the stand-ins that a statement needs, then adds them to its SELECTs."""

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._selects = find_selects(statement)
        self._names: dict[Select, dict[range, str]] = {}
        self._definitions: dict[str, str] = {}

    def substitute_if_ungrouped(self, column: range) -> None:
        statement = self._statement
        select = self._select_that_provides(column)
        if select is None or not self._needs_stand_in(select, column):
            return
        # DISTINCT and GROUP BY compare expressions, so one column must have one stand-in.
        names = self._names.setdefault(select, {})
        name = next((names[c] for c in names if self._is_same(select, c, column)), None)
        if name is None:
            name = names[column] = f"model_column_{len(self._definitions) + 1}"
            reference = "".join(statement[position].output for position in column)
            self._definitions[name] = f"{reference} AS {name}"
        statement.replace(column, name)

    def declare(self) -> None:
        for select, names in self._names.items():
            columns = ", ".join(self._definitions[name] for name in names.values())
            self._append(select.clauses["from"], f" LEFT JOIN LATERAL (SELECT {columns}) ON false")
            self._group_by(select, list(names.values()))

    def _group_by(self, select: Select, names: list[str]) -> None:
        clauses, listed = select.clauses, ", ".join(names)
        if not self._has_grand_total(select):
            self._append(clauses["group by"], f", {listed}")
            return

        # A grand total has a row even for no input, and only an empty grouping set keeps it.
        last = clauses.get("group by") or clauses.get("where") or clauses["from"]
        self._append(last, f"{',' if 'group by' in clauses else ' GROUP BY'} ROLLUP (({listed}))")
        is_rolled_up = f"GROUPING({names[0]}) = 1"
        if having := clauses.get("having"):
            first = self._statement[having.start]
            first.output = f"({first.output}"
            self._append(having, f") AND {is_rolled_up}")
        else:
            self._append(last, f" HAVING {is_rolled_up}")

    def _append(self, clause: range, text: str) -> None:
        self._statement[clause.stop - 1].output += text

    def _has_grand_total(self, select: Select) -> bool:
        return "group by" not in select.clauses or any(
            self._statement.matches(position, pattern)
            for position in select.clauses["group by"]
            for pattern in ("rollup|cube (", "grouping sets", "( )")
        )

    def _select_that_provides(self, column: range) -> Select | None:
        """The innermost SELECT around the column with a table that can have it."""
        statement = self._statement
        qualifier = statement.name_parts(column)[-2:-1]
        for select in reversed(self._selects):
            if column.start not in select.span:
                continue
            for table in select.tables:
                name = table.source if table.alias is None else statement.name_at(table.alias)
                can_have_it = qualifier in ((), statement.name_parts(name)[-1:])
                if can_have_it and not is_dummy_table(statement, table.source):
                    return select
        return None

    def _needs_stand_in(self, select: Select, column: range) -> bool:
        # A call in GROUP BY has to match its copy in the select list.
        if select.clause_of(column.start) not in (*_AFTER_GROUPING, "group by"):
            return False
        aggregates = self._aggregates(select)
        if not (aggregates or "group by" in select.clauses or "having" in select.clauses):
            return False
        if any(column.start in arguments for arguments in aggregates):
            return False
        return not self._is_grouped_by(select, column)

    def _is_grouped_by(self, select: Select, column: range) -> bool:
        statement = self._statement
        return any(
            statement.name_at(item.start) == item and self._is_same(select, item, column)
            for item in statement.items(select.clauses.get("group by", range(0)))
            if item
        )

    def _aggregates(self, select: Select) -> list[range]:
        """The arguments of the SELECT's own aggregates, without window functions."""
        statement = self._statement
        nested = [other.span for other in self._selects if other.span.start in select.span[1:]]
        return [
            statement.inside(position + 1)
            for clause in _AFTER_GROUPING
            for position in select.clauses.get(clause, ())
            if statement[position].key in AGGREGATES
            and statement[position + 1].key == "("
            and statement[statement.partner(position + 1) + 1].key != "over"
            and not any(position in span for span in nested)
        ]

    def _is_same(self, select: Select, one: range, other: range) -> bool:
        """Tell whether two names mean one column. `a` and `t.a` do, except after JOIN USING."""
        statement = self._statement
        short, long = sorted((statement.name_parts(one), statement.name_parts(other)), key=len)
        merges = any(statement.matches(position, "using (") for position in select.clauses["from"])
        return short == long or (short == long[-len(short) :] and not merges)
