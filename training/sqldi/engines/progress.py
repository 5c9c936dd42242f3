"""The phases of a run: how far it is, and how long each took."""

import time
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum, auto
from typing import Protocol, TypeVar

from sqldi.engines.plan import Plan

_Item = TypeVar("_Item")


class Phase(StrEnum):
    INSPECT = auto()
    READ = auto()
    ENCODE = auto()
    FACTORIZE = auto()
    SKIPGRAM = auto()
    FOLD = auto()
    PREDICT = auto()
    RECOMMEND = auto()
    WRITE = auto()


ACTIVITIES = {
    Phase.INSPECT: "Inspecting columns",
    Phase.READ: "Reading rows",
    Phase.ENCODE: "Encoding rows",
    Phase.FACTORIZE: "Factorizing co-occurrences",
    Phase.SKIPGRAM: "Refining by skip-gram",
    Phase.FOLD: "Folding rows into values",
    Phase.PREDICT: "Counting for predictions",
    Phase.RECOMMEND: "Learning what to recommend",
    Phase.WRITE: "Writing vectors",
}

# Each phase's usual part of a run, in percent.
_PERCENT = {
    Phase.INSPECT: 2,
    Phase.READ: 12,
    Phase.ENCODE: 3,
    Phase.FACTORIZE: 8,
    Phase.SKIPGRAM: 50,
    Phase.FOLD: 10,
    Phase.PREDICT: 5,
    Phase.RECOMMEND: 5,
    Phase.WRITE: 5,
}


class Progress(Protocol):
    """Hears how a run goes. An exception from either method ends the run."""

    def planned(self, plan: Plan) -> None: ...

    def advanced(self, phase: Phase, percent: float) -> None:
        """`percent` is of the whole run."""


class Tracker:
    def __init__(self) -> None:
        self.listeners: list[Callable[[Phase, float], None]] = []
        self._finished: dict[str, float] = {}
        self._phase = Phase.INSPECT
        self._phase_began = time.perf_counter()

    def phase_seconds(self) -> dict[str, float]:
        return self._finished | {self._phase.value: time.perf_counter() - self._phase_began}

    def begin(self, phase: Phase) -> None:
        self._finished = self.phase_seconds()
        self._phase, self._phase_began = phase, time.perf_counter()
        self.advance(0)

    def advance(self, share_of_phase: float) -> None:
        phases = list(Phase)
        before = sum(_PERCENT[phase] for phase in phases[: phases.index(self._phase)])
        for listener in self.listeners:
            listener(self._phase, before + _PERCENT[self._phase] * min(share_of_phase, 1))

    def part(self, start: float, end: float) -> Callable[[float], None]:
        """Return an `advance` for a step that takes the phase from one share to another."""
        return lambda share: self.advance(start + (end - start) * share)


def reported(
    items: Iterable[_Item], count: int, report: Callable[[float], None]
) -> Iterator[_Item]:
    """Yield the items, and report the share of them that is done."""
    for done, item in enumerate(items, 1):
        yield item
        report(done / count)
