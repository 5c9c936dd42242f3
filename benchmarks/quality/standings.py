"""Scores set against their floors and against the best rival."""

from dataclasses import dataclass
from statistics import fmean

from benchmarks.quality.contest import PRODUCT, RIVALS, Scores
from benchmarks.quality.tasks import (
    OUTLIER_MEAN,
    OUTLIER_MEAN_FLOOR,
    OUTLIER_MEAN_TITLE,
    OUTLIER_TASKS,
    TASKS,
)
from benchmarks.report import Row


@dataclass(frozen=True)
class Standing:
    title: str
    floor: float | None
    scores: dict[str, float | None]

    @property
    def holds(self) -> bool | None:
        """None where there is no floor, or no score of sqldi's to hold against it."""
        score = self.scores.get(PRODUCT)
        return None if self.floor is None or score is None else score >= self.floor

    def row(self, contenders: list[str]) -> Row:
        row: Row = {"task": self.title, "floor": None, "holds": self.holds}
        if self.floor is not None:
            row["floor"] = f"{self.floor:.2f}"
        row |= {contender: self._shown(contender) for contender in contenders}
        rivals = [s for name, s in self.scores.items() if name in RIVALS and s is not None]
        if rivals and (own := self.scores.get(PRODUCT)) is not None:
            row["lead"] = f"{own - max(rivals):+.3f}"
        return row

    def _shown(self, contender: str) -> str | None:
        if contender not in self.scores:
            return None
        score = self.scores[contender]
        return "not run" if score is None else f"{score:.3f}"


def standings(scores: Scores) -> dict[str, Standing]:
    """Return a standing for each task, and one for the mean of the outlier tasks if all ran."""
    found = {}
    for name, by_contender in scores.items():
        found[name] = Standing(TASKS[name].title, TASKS[name].floor, by_contender)
        if OUTLIER_MEAN not in found and OUTLIER_TASKS.keys() <= found.keys():
            means = {contender: _outlier_mean(scores, contender) for contender in by_contender}
            found[OUTLIER_MEAN] = Standing(OUTLIER_MEAN_TITLE, OUTLIER_MEAN_FLOOR, means)
    return found


def _outlier_mean(scores: Scores, contender: str) -> float | None:
    known = [score for name in OUTLIER_TASKS if (score := scores[name][contender]) is not None]
    return fmean(known) if len(known) == len(OUTLIER_TASKS) else None
