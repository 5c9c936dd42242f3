"""`sqldi analyze`: look at a table before training it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from sqldi.api.config import write_config
from sqldi.cli.common import DsnOption, JsonOption, TableArgument, connect, stderr, stdout
from sqldi.cli.tables import plain_table
from sqldi.errors import InputError
from sqldi.options import TrainRequest
from sqldi.printable import clipped, shell_word

if TYPE_CHECKING:
    from sqldi.engines.analysis import ColumnProfile, TableProfile

_LONGEST_SHOWN_VALUE = 30
_TIME_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


def analyze(
    table: TableArgument,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the kinds here, for `sqldi train --config`."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite that file.")] = False,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """Describe each column, suggest its kind, and estimate what training would take."""
    from sqldi.api import tables

    if config is not None and config.exists() and not replace:
        raise InputError(f"{config} exists already.", "Name another file, or add --replace.")
    found = tables.analyze(connect(dsn), table, TrainRequest())
    if as_json:
        stdout.print(json.dumps(asdict(found), indent=2))
    else:
        _show(found)
    if config is not None:
        write_config(config, found.options)
        command = f"sqldi train {shell_word(found.table)} --config {shell_word(str(config))}"
        stderr.print(f"Wrote {config}. Edit it if you like, then run: {command}")


def _show(found: "TableProfile") -> None:
    stdout.print(f"{found.table}: {found.rows:,} rows, {len(found.columns):,} columns")
    if found.sampled_rows < found.rows:
        stdout.print(f"These are estimates, from a random sample of {found.sampled_rows:,} rows.")
    scores = ("influence", "discriminator")
    stdout.print()
    stdout.print(
        plain_table(
            ("column", "type", "kind", "why", *scores),
            [
                (
                    c.name,
                    c.type,
                    c.kind,
                    c.reason,
                    f"{c.influence:.2f}",
                    _number(c.discriminator, 2),
                )
                for c in found.columns
            ],
            right_aligned=scores,
        )
    )
    stdout.print()
    stdout.print(
        plain_table(
            ("column", "distinct", "NULL", "most common"),
            [(c.name, f"{c.distinct:,}", f"{c.nulls:,}", _most_common(c)) for c in found.columns],
            right_aligned=("distinct", "NULL"),
        )
    )
    figures = ("mean", "deviation", "minimum", "maximum")
    if numbers := [c for c in found.columns if c.mean is not None]:
        rows = [
            (c.name, _number(c.mean), _deviation(c), _number(c.minimum), _number(c.maximum))
            for c in numbers
        ]
        stdout.print()
        stdout.print(plain_table(("column", *figures), rows, right_aligned=figures))
    stdout.print(
        "\nInfluence is the share of rows with a value; discriminator is distinct tokens per row.\n"
        f"A model would have about {found.vocabulary:,} vectors, take "
        f"{decimal(found.model_bytes)} in the database, and need {decimal(found.memory_bytes)} "
        "of memory to train."
    )


def _most_common(column: "ColumnProfile") -> str:
    if column.most_common is None:
        return ""
    value = clipped(" ".join(column.most_common.split()), _LONGEST_SHOWN_VALUE)
    return f"{value} ({column.most_common_share:.0%})"


def _deviation(column: "ColumnProfile") -> str:
    if column.deviation is None or not isinstance(column.mean, str):
        return _number(column.deviation)
    unit, seconds = next((u for u in _TIME_UNITS if column.deviation >= 2 * u[1]), _TIME_UNITS[-1])
    return f"{_number(column.deviation / seconds, 3)} {unit}"


def _number(value: float | str | None, digits: int = 5) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:,.{digits}g}"
