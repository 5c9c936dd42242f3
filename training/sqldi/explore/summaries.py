"""What `Database.load`, `analyze` and `report` return."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Self

import pandas as pd
from rich.filesize import decimal

from sqldi.explore.display import Card, ShownAsCard
from sqldi.explore.extras import needing
from sqldi.explore.frames import records_frame
from sqldi.perf.findings import Diagnosis, Finding, Prerequisite
from sqldi.printable import printable_sql

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sqldi.engines.analysis import TableProfile

_SHOWN = ["column", "type", "kind", "reason", "distinct", "nulls", "influence", "discriminator"]
_MOST_FINDINGS = 20


@dataclass(frozen=True, repr=False, eq=False)
class LoadedTable(ShownAsCard):
    """`table` is the name as in SQL. `columns` has each header, its column's name and its type."""

    table: str
    rows: int
    columns: pd.DataFrame
    notices: tuple[str, ...]

    def _card(self) -> Card:
        return Card(f"Loaded {self.rows:,} rows into {self.table}", self.notices, self.columns)


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(ShownAsCard):
    """A table's profile, a row of `columns` for each column, and what training it would take.

    Where `sampled_rows` is below `rows`, the figures are estimates.
    """

    table: str
    rows: int
    sampled_rows: int
    columns: pd.DataFrame
    vocabulary: int
    model_bytes: int
    memory_bytes: int

    @classmethod
    def _of(cls, found: "TableProfile") -> Self:
        columns = pd.DataFrame(map(asdict, found.columns))
        return cls(
            found.table,
            found.rows,
            found.sampled_rows,
            columns.rename(columns={"name": "column"}),
            found.vocabulary,
            found.model_bytes,
            found.memory_bytes,
        )

    def plot(self) -> "Figure":
        """Draw each column's influence (share of rows with a value) and discriminator."""
        with needing("matplotlib"):
            from sqldi.explore import plots
        return plots.column_scores(self.table, self.columns)

    def _card(self) -> Card:
        needs = f"take {decimal(self.model_bytes)}, and need {decimal(self.memory_bytes)} to train"
        lines = [f"A model would have about {self.vocabulary:,} vectors, {needs}."]
        if self.sampled_rows < self.rows:
            lines.append(f"These are estimates, from a sample of {self.sampled_rows:,} rows.")
        shown = self.columns[_SHOWN].round({"influence": 2})
        shown["discriminator"] = shown["discriminator"].map("{:.2g}".format)
        return Card(f"{self.table}: {self.rows:,} rows", lines, shown)


@dataclass(frozen=True, repr=False, eq=False)
class Report(ShownAsCard):
    """`findings` has what needs attention, worst first; `monitoring`, what the views need."""

    headline: str
    findings: pd.DataFrame
    monitoring: pd.DataFrame

    @classmethod
    def _of(cls, found: Diagnosis) -> Self:
        return cls(
            found.headline,
            records_frame(Finding, found.findings),
            records_frame(Prerequisite, found.monitoring),
        )

    def _card(self) -> Card:
        lines = []
        if missing := ", ".join(self.monitoring["item"][~self.monitoring["ok"]]):
            lines.append(f"Monitoring lacks: {missing}. See .monitoring.")
        if len(self.findings) > _MOST_FINDINGS:
            lines.append(f"These are the first {_MOST_FINDINGS} of .findings.")
        shown = self.findings.head(_MOST_FINDINGS)
        shown = shown.assign(command=shown["command"].map(printable_sql))
        return Card(self.headline, lines, None if shown.empty else shown)
