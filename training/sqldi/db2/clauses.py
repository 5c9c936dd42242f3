"""Db2's access clauses, and its one-row table."""

from sqldi.db2.selects import find_selects
from sqldi.db2.statement import Statement, TokenKind, refusal


def drop_access_clauses(statement: Statement) -> None:
    """Remove what only tells Db2 how to lock and fetch rows."""
    for start in statement.find("for fetch|read only"):
        statement.replace(range(start, start + 3), "")

    for start in statement.find("optimize for"):
        count = statement[start + 2]
        is_count = count.kind is TokenKind.NUMBER or count.key == "all"
        if is_count and statement.matches(start + 3, "row|rows"):
            statement.replace(range(start, start + 4), "")

    for start in statement.find("with ur|cs|rs|rr"):
        if statement.matches(start + 2, "use and keep"):
            raise refusal(
                statement[start + 2].line,
                "USE AND KEEP LOCKS cannot be translated.",
                "Write FOR UPDATE or FOR SHARE in place of the isolation clause.",
            )
        names_a_cte = statement.matches(start + 2, "as|(")
        if not names_a_cte:
            statement.replace(range(start, start + 2), "")


def is_dummy_table(statement: Statement, source: range) -> bool:
    return [part.lower() for part in statement.name_parts(source)] == ["sysibm", "sysdummy1"]


def replace_dummy_table(statement: Statement) -> None:
    for select in find_selects(statement):
        for table in select.tables:
            if is_dummy_table(statement, table.source):
                alias = " AS sysdummy1" if table.alias is None else ""
                statement.replace(table.source, f"(SELECT 'Y' AS ibmreqd){alias}")
