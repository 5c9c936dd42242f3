"""`value USING MODEL COLUMN col`, which becomes `using_model_column(value, col)`."""

from collections.abc import Iterator

from sqldi.db2.aliases import RESERVED_NAMES, quote
from sqldi.db2.grouping import StandIns
from sqldi.db2.keywords import AI_FUNCTIONS, QUERY_SYNTAX
from sqldi.db2.statement import Statement, refusal

_HINT = "Write an argument of an AI_ function as: value USING MODEL COLUMN [table.]column"


def translate_model_columns(statement: Statement) -> None:
    arguments = dict(_marked_arguments(statement))
    for using in statement.find("using model column"):
        if using not in arguments:
            problem = "USING MODEL COLUMN is not directly in an argument of an AI_ function."
            raise refusal(statement[using].line, problem, _HINT)
    if not arguments:
        return

    stand_ins = StandIns(statement)
    for using, argument in sorted(arguments.items()):
        column = _model_column(statement, using, argument)
        if statement[column.start].key in RESERVED_NAMES:
            quote(statement[column.start])
        stand_ins.substitute_if_ungrouped(column)

        statement[argument.start].output = "using_model_column(" + statement[argument.start].output
        statement.replace(range(using, column.start), ",")
        statement[using].close_up()
        statement[column[-1]].output += ")"
    stand_ins.declare()


def _marked_arguments(statement: Statement) -> Iterator[tuple[int, range]]:
    """The position of each clause, with the argument that it is in."""
    for name in statement.find(f"{'|'.join(AI_FUNCTIONS)} ("):
        for argument in statement.items(statement.inside(name + 1)):
            for position in statement.outermost(argument):
                if statement[position].key == "using" or (
                    statement.matches(position, "model column")
                    and statement[position - 1].key != "using"
                ):
                    yield position, argument


def _model_column(statement: Statement, using: int, argument: range) -> range:
    column = statement.name_at(using + 3)
    if not statement.matches(using, "using model column"):
        problem = "USING MODEL COLUMN lacks a word, or has one misspelled."
    elif using == argument.start:
        problem = "USING MODEL COLUMN has no value before it."
    elif not column or column.stop != argument.stop or statement[column.start].key in QUERY_SYNTAX:
        problem = "USING MODEL COLUMN must be followed by one column's name, and nothing else."
    else:
        return column
    raise refusal(statement[using].line, problem, _HINT)
