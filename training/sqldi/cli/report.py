"""`sqldi report`: what needs attention, on one screen."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer
from rich.cells import cell_len
from rich.text import Text

from sqldi.cli.common import DsnOption, JsonOption, connect, stdout
from sqldi.perf.findings import Diagnosis, Finding, Prerequisite
from sqldi.printable import printable_line, printable_sql

_SEVERITIES = {3: ("Urgent", "bold red"), 2: ("Warning", "bold yellow"), 1: ("Hint", "bold")}
_MOST_COMMAND_ROWS = 4


class Severity(StrEnum):
    HINT = "hint"
    WARNING = "warning"
    URGENT = "urgent"


def _time(meaning: str) -> object:
    return typer.Option(metavar="TIME", help=f"{meaning}, as in 09:30, '2026-03-14 09:30' or 2h.")


def report(
    everything: Annotated[
        bool, typer.Option("--all", help="Show everything, not only what fits on the screen.")
    ] = False,
    since: Annotated[str | None, _time("The start of the time to look at")] = None,
    until: Annotated[str | None, _time("Its end")] = None,
    fail_on: Annotated[
        Severity | None,
        typer.Option(
            case_sensitive=False, help="Exit with 1 for a finding of this level or worse."
        ),
    ] = None,
    as_json: JsonOption = False,
    dsn: DsnOption = None,
) -> None:
    """Show what needs attention, worst first. It prints commands, and never runs them."""
    from sqldi.api.performance import diagnose

    found = diagnose(connect(dsn), since, until)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
    else:
        for line in _in_full(found) if everything else _on_one_screen(found):
            stdout.print(line)
    if fail_on and any(each.severity > list(Severity).index(fail_on) for each in found.findings):
        raise typer.Exit(1)


def _in_full(found: Diagnosis) -> list[Text]:
    findings = [line for finding in found.findings for line in _finding_lines(finding)]
    return [Text(found.headline), *findings, *_missing_lines(found.missing, with_uses=True)]


def _on_one_screen(found: Diagnosis) -> list[Text]:
    """Show as many findings as fit, but at least one, and then fixes for monitoring if they fit."""
    # Two rows go to the line that says where it connected, and to the next prompt.
    room = stdout.height - 2
    names = ", ".join(each.item for each in found.missing)
    summary = [Text(), Text(f"Monitoring lacks: {names}. See --all.")] if names else []
    lines = [Text(found.headline)]
    for place, finding in enumerate(found.findings):
        block = _finding_lines(finding, shorten=True)
        is_last = place == len(found.findings) - 1
        rest = [Text(), Text(f"{len(found.findings) - place:,} more: see --all.")]
        if place and _rows([*lines, *block, *([] if is_last else rest), *summary]) > room:
            return [*lines, *rest, *summary]
        lines += block
    with_fixes = [*lines, *_missing_lines(found.missing, with_uses=False)]
    return with_fixes if _rows(with_fixes) <= room else [*lines, *summary]


def _finding_lines(finding: Finding, *, shorten: bool = False) -> list[Text]:
    # Only the command's first line is indented, since a later one may begin inside a quoted string.
    command = Text(f"  {printable_sql(finding.command)}", "cyan")
    # A long command is left out rather than cut, because a part of it could do harm if pasted.
    if shorten and _rows([command]) > _MOST_COMMAND_ROWS:
        command = Text("  The command is long: see --all.")
    title = Text.assemble(
        _SEVERITIES[finding.severity],
        ": ",
        Text(printable_line(finding.subject)),
        (f" ({finding.source})", "dim"),
    )
    return [Text(), title, Text(f"  {printable_line(finding.evidence)}"), command]


def _missing_lines(missing: Sequence[Prerequisite], *, with_uses: bool) -> list[Text]:
    lines = [Text(), Text("Monitoring lacks:", "bold")] if missing else []
    for each in missing:
        lines.append(Text(f"  {each.item} ({each.state}): {printable_sql(each.fix or '')}"))
        if with_uses:
            lines.append(Text(f"    Needed for {each.needed_for}", "dim"))
    return lines


def _rows(lines: Sequence[Text]) -> int:
    """Count the rows that lines take on the screen, where long ones wrap."""
    parts = [part for line in lines for part in line.plain.expandtabs().split("\n")]
    return sum(max(1, -(-cell_len(part) // stdout.width)) for part in parts)
