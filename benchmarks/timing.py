"""Timing contenders against each other, by the client's clock."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

_Answer = TypeVar("_Answer")

# One run of a fast query would mostly measure how long an idle core takes to wake.
_SHORTEST_TURN_SECONDS = 0.02


@dataclass(frozen=True)
class Timed(Generic[_Answer]):
    answer: _Answer
    seconds: list[float]

    @property
    def best(self) -> float:
        return min(self.seconds)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def time_once(run: Callable[[], _Answer]) -> Timed[_Answer]:
    began = time.perf_counter()
    answer = run()
    return Timed(answer, [time.perf_counter() - began])


def time_interleaved(
    contenders: Mapping[str, Callable[[], _Answer]], rounds: int
) -> dict[str, Timed[_Answer]]:
    """Warm each contender up, then let them take turns, so that noise falls on all alike."""
    timings = {name: Timed(run(), []) for name, run in contenders.items()}
    for _ in range(rounds):
        for name, run in contenders.items():
            turn: list[float] = []
            while sum(turn) < _SHORTEST_TURN_SECONDS:
                turn += time_once(run).seconds
            timings[name].seconds.extend(turn)
    return timings
