"""SET CURRENT SCHEMA, and the functions in Db2's schema SYSFUN."""

from sqldi.db2.keywords import AI_FUNCTIONS
from sqldi.db2.names import spelled
from sqldi.db2.scope import Scope, folded
from sqldi.db2.statement import Statement, Token, TokenKind, refusal
from sqldi.names import find_column

_SETTERS = ("set current schema|sqlid", "set schema|current_schema")
# The numbers of values that each function takes.
_VALUES = {
    "ai_commonality": range(1, 2),
    "ai_similarity": range(2, 3),
    "ai_analogy": range(4, 5),
    "ai_semantic_cluster": range(2, 100),
}


def translate_set_schema(scope: Scope) -> None:
    """The ai_ functions' own schema stays on the path."""
    statement = scope.statement
    if not (setter := next((each for each in _SETTERS if statement.matches(0, each)), None)):
        return
    start = len(setter.split())
    value = statement[start + (statement[start].key == "=")]
    if value is not statement[statement.span.stop - 1] or not (
        value.is_name or value.kind is TokenKind.STRING
    ):
        raise refusal(statement[0].line, "only a name can be the schema.", "Write it out.")
    is_default = value.key in ("user", "session_user", "default")
    path = [
        '"$user"' if is_default else spelled(_named_by(value)),
        scope.catalog.functions_schema(),
    ]
    statement.replace(statement.span, f"SET search_path = {', '.join(dict.fromkeys(path))}")


def schema_set_by(statement: Statement, earlier: str | None) -> str | None:
    return folded(statement[3]) if statement.matches(0, "set search_path =|to") else earlier


def translate_external_functions(scope: Scope) -> None:
    """Db2's first release took each value after its column's name, then the schema and table."""
    statement = scope.statement
    for name in statement.find(f"sysfun . {'|'.join(AI_FUNCTIONS)} ("):
        function, arguments = statement[name + 2].key, statement.items(statement.inside(name + 3))
        names, values = [*arguments[:-2:2], *arguments[-2:]], arguments[1:-2:2]
        are_named = all(len(n) == 1 and statement[n.start].kind is TokenKind.STRING for n in names)
        if (
            are_named
            and len(arguments) % 2 == 0
            and len(values) in _VALUES[function]
            and all(values)
        ):
            _name_the_model(scope, name, names, values)
        elif len(arguments) in _VALUES[function]:
            statement.replace(range(name, name + 2), "")
        else:
            raise refusal(
                statement[name].line,
                f"SYSFUN.{function.upper()} cannot be translated with these arguments.",
                f"Write the columns, schema and table as strings, or call {function} with the "
                "values alone.",
            )


def _name_the_model(scope: Scope, name: int, names: list[range], values: list[range]) -> None:
    """Call the portable function, which is told its table and columns too."""
    statement, function = scope.statement, scope.statement[name + 2].key
    *columns, schema, table = (_named_by(statement[each.start]) for each in names)
    if known := scope.catalog.table([schema, table]):
        columns = [find_column(column, known.types) or column for column in columns]
        for column, value in zip(columns, values, strict=True):
            if (token := statement[value.start]).kind is TokenKind.STRING:
                scope.catalog.check_literal(known, column, token.text, token.line)
    distinct = 2 if function in ("ai_similarity", "ai_analogy") else 1
    if columns != (columns[:distinct] * len(columns))[: len(columns)]:
        raise refusal(
            statement[name].line,
            f"SYSFUN.{function.upper()} over so many columns cannot be translated.",
            f"Call {function}, with USING MODEL COLUMN after each value.",
        )
    first = [f"{spelled(schema)}.{spelled(table)}", *columns[: 1 + (function == "ai_analogy")]]
    statement.replace(range(name, name + 3), f"sqldi.{function.removeprefix('ai_')}")
    for each in names:
        statement.replace(range(each.start - (each is not names[0]), each.stop), "")
    statement[names[0].start].output = ", ".join(map(_literal, first))
    for value in values:
        statement.wrap(value, "CAST(", " AS text)")
    if function == "ai_similarity":
        statement[values[-1][-1]].output += f", {_literal(columns[1])}"


def _named_by(token: Token) -> str:
    """Db2 stores a name that needs no quotes in capitals, and PostgreSQL in small letters."""
    name = token.text.strip() if token.kind is TokenKind.STRING else folded(token)
    return name.lower() if name.isupper() else name


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
