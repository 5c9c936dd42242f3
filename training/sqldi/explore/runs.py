"""Training and refreshing, with their progress and their notices."""

from dataclasses import dataclass

import pandas as pd

from sqldi.engines import run
from sqldi.engines.plan import Plan
from sqldi.engines.progress import ACTIVITIES, Phase
from sqldi.explore.display import Advance, Card, progress_bar, show
from sqldi.explore.session import Session, keyword_hints
from sqldi.options import RunOptions, TrainOptions


@dataclass(frozen=True)
class _Progress:
    advance: Advance
    hides_kinds: bool

    def planned(self, plan: Plan) -> None:
        rows = [(c.name, c.type_name, c.kind.value, c.reason) for c in plan.choices]
        kinds = pd.DataFrame(rows, columns=["column", "type", "kind", "why"])
        title = f"Training {plan.table} with these column kinds:"
        show(Card(title, table=kinds), quiet=self.hides_kinds)

    def advanced(self, phase: Phase, percent: float) -> None:
        self.advance(ACTIVITIES[phase], percent / 100)


def run_and_show(session: Session, table: str, options: RunOptions) -> None:
    """Train, given TrainOptions, and else refresh."""
    dsn = session.dsn()
    with keyword_hints(), progress_bar(quiet=session.quiet) as advance:
        if isinstance(options, TrainOptions):
            result = run.train(dsn, table, options, _Progress(advance, session.quiet))
        else:
            result = run.refresh(dsn, table, options, _Progress(advance, hides_kinds=True))
    vectors, seconds = sum(result.tokens.values()), sum(result.phase_seconds.values())
    lines = [
        f"{vectors:,} vectors from {result.rows:,} rows in {seconds:.1f} s.",
        *result.notices(),
    ]
    state = "deployed" if result.deployed else "stored but not deployed"
    title = f"Version {result.version} of the model of {result.table} is {state}."
    show(Card(title, lines), quiet=session.quiet)
