"""A benchmark's results, as Markdown and as JSON."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeAlias

from benchmarks.timing import Timed


@dataclass(frozen=True)
class Duration:
    best_ms: float
    median_ms: float
    runs: int

    @classmethod
    def of(cls, timed: Timed[Any], calls_per_run: int = 1) -> "Duration":
        to_ms = 1000 / calls_per_run
        return cls(timed.best * to_ms, timed.median * to_ms, len(timed.seconds))

    def __str__(self) -> str:
        best = _rounded(self.best_ms)
        return best if self.runs == 1 else f"{best} ({_rounded(self.median_ms)})"


@dataclass(frozen=True)
class Ratio:
    value: float
    is_lower_bound: bool = False

    def __str__(self) -> str:
        return f"{'more than ' if self.is_lower_bound else ''}{_rounded(self.value)}x"


Cell: TypeAlias = str | bool | int | float | Duration | Ratio | None
Row: TypeAlias = dict[str, Cell]


def at_least(target: float, ratio: Ratio) -> Row:
    return {"speed-up": ratio, "target": f"at least {target:,g}x", "met": ratio.value >= target}


def at_most(target: float, ratio: Ratio) -> Row:
    return {"ratio": ratio, "target": f"at most {target:,g}x", "met": ratio.value <= target}


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    rows: list[Row]
    # For the JSON only, such as each query's text and plan.
    details: dict[str, object] = field(default_factory=dict)

    def markdown(self) -> str:
        headers = list(dict.fromkeys(header for row in self.rows for header in row))
        lines = [headers, ["---"] * len(headers)]
        lines += [[_shown(row.get(header)) for header in headers] for row in self.rows]
        grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        return f"## {self.title}\n\n{self.note}\n\n{grid}\n"


def as_json(tables: Mapping[str, Sequence[Table]]) -> str:
    return json.dumps(tables, default=asdict, indent=2) + "\n"


def progress(step: str) -> None:
    print(f"{step}...", file=sys.stderr)


def _shown(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return "yes" if cell else "**no**"
        case int():
            return f"{cell:,}"
        case float():
            return _rounded(cell)
        case _:
            return str(cell)


def _rounded(number: float) -> str:
    """Three significant digits, or all of the whole part, and never an exponent."""
    decimals = 2 - math.floor(math.log10(abs(number))) if number else 0
    return f"{number:,.{max(decimals, 0)}f}"
