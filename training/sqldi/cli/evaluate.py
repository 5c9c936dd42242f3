"""`sqldi evaluate`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from sqldi.api.values import LARGEST_INTEGER
from sqldi.cli.common import DsnOption, JsonOption, TableArgument, connect, stderr, stdout
from sqldi.cli.tables import plain_table
from sqldi.printable import printable_line

if TYPE_CHECKING:
    from sqldi.api.evaluation import ColumnEvaluation

# With more predicted columns than this, each is shown briefly.
_MOST_IN_FULL = 3


def evaluate(
    table: TableArgument,
    version: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=LARGEST_INTEGER,
            help="Default: the deployed one, else the latest.",
        ),
    ] = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """Say how good a model's embeddings and predictions are, and what the predictions rest on.

    Embeddings: in up to 2,000 rows, the same for every version, each of
    the first 50 columns is hidden in turn. The ten most similar rows vote
    on its value, or on a number's fifth. Mostly unique labels are skipped.

    Lift: how many times commoner hits are in the tenth with the highest
    predictions. A hit is the rarer of two labels, a right guess among more,
    or a number in the highest tenth.

    Calibration: how often the chances came true, in ten bins. The error is
    the mean gap.

    A column gives the answer away if it alone removes 80% of the uncertainty.
    """
    from sqldi.api import evaluation

    found = evaluation.evaluate(connect(dsn), table, version)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
        return
    state = "deployed" if found.deployed else "not deployed"
    stdout.print(printable_line(f"Version {found.version} of the model of {found.table}, {state}"))
    if recovery := found.embeddings:
        stdout.print(
            f"\nEmbeddings: similar rows recover {recovery.accuracy:.1%} of hidden cells, against "
            f"{recovery.baseline:.1%} for the commonest value "
            f"({sum(c.cells for c in recovery.columns):,} cells)."
        )
    for column in found.predictions:
        _show_column(column, in_full=len(found.predictions) <= _MOST_IN_FULL)
    for notice in found.notices:
        stderr.print(printable_line(notice))


def _show_column(judged: "ColumnEvaluation", *, in_full: bool) -> None:
    name = judged.column if judged.positive is None else f"{judged.column} = {judged.positive}"
    title = f"Predicting {name}, on {judged.rows:,} rows, each left out of its own prediction:"
    stdout.print(f"\n{printable_line(title if judged.figures else judged.headline)}")
    if judged.figures:
        rows = [(f.measure, _number(f.score), _number(f.baseline)) for f in judged.figures]
        stdout.print(plain_table(("measure", "model", "a guess"), rows, {"model", "a guess"}))
    if in_full and judged.calibration:
        headers = ("chance given", "came true", "rows")
        rows = [
            (f"{b.claimed:.0%}", f"{b.happened:.0%}", f"{b.rows:,}") for b in judged.calibration
        ]
        stdout.print("Calibration:")
        stdout.print(plain_table(headers, rows, headers))
    if shown := judged.separators[: 10 if in_full else 3]:
        stdout.print("What separates its values, by the share of the uncertainty that it removes:")
        for each in shown:
            stdout.print(printable_line(f"  {each.strength:4.0%}  {each.fact}"))
    if judged.warning:
        stdout.print(printable_line(f"Warning: {judged.warning}"), style="yellow")


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if abs(value) < 1000 else f"{value:,.0f}"
