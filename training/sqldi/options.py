"""What a user can choose about a training run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from sqldi.errors import InputError
from sqldi.model.columns import Kind

# Lowest and highest value of each whole-number option.
_RANGES = {
    "dimensions": (2, 2000),
    "epochs": (0, 1000),
    "seed": (0, 2**32 - 1),
    "threads": (1, 1024),
}


@dataclass(frozen=True)
class TrainOptions:
    """Columns are named as they are stored. One that is not named gets its automatic kind."""

    key: str | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignore: Sequence[str] = ()
    dimensions: int = 128
    epochs: int = 3
    seed: int = 1
    threads: int | None = None
    deploy: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.key, str | None):
            raise InputError("A model has at most one key.", "Give one column's name as the key.")
        for option in ("categorical", "numeric", "ignore"):
            object.__setattr__(self, option, _column_names(option, getattr(self, option)))
        for option, (lowest, highest) in _RANGES.items():
            value = getattr(self, option)
            if option == "threads" and value is None:
                continue
            if type(value) is not int or not lowest <= value <= highest:
                raise InputError(
                    f"{option} cannot be {value!r}.",
                    f"Give a whole number from {lowest} to {highest}.",
                )
        self.given_kinds()

    def given_kinds(self) -> dict[str, Kind]:
        kinds = {} if self.key is None else {self.key: Kind.KEY}
        for kind, names in (
            (Kind.CATEGORICAL, self.categorical),
            (Kind.NUMERIC, self.numeric),
            (Kind.IGNORED, self.ignore),
        ):
            for name in names:
                if kinds.setdefault(name, kind) is not kind:
                    raise InputError(
                        f'Column "{name}" is given as both {kinds[name]} and {kind}.',
                        "Name each column in one option only.",
                    )
        return kinds

    def thread_count(self) -> int:
        """Return `threads`, or by default the number of cores that this process may use."""
        if self.threads is not None:
            return self.threads
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


def _column_names(option: str, names: object) -> tuple[str, ...]:
    if (
        isinstance(names, str)
        or not isinstance(names, Sequence)
        or not all(isinstance(name, str) for name in names)
    ):
        raise InputError(f"{option} cannot be {names!r}.", "Give a list of column names.")
    return tuple(dict.fromkeys(names))
