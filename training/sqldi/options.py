"""What a user can choose about a training run."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from difflib import get_close_matches
from functools import reduce
from importlib.util import find_spec
from typing import Any, Self

from sqldi import spelling
from sqldi.errors import InputError
from sqldi.model.budget import MEBIBYTE, SMALLEST_LIMIT, Budget
from sqldi.names import find_column

DEFAULT_MEMORY = "2GB"
ALL_COLUMNS = "all"

# Lowest and highest value of each whole-number option.
_RANGES = {
    "dimensions": (2, 2000),
    "epochs": (0, 1000),
    "seed": (0, 2**32 - 1),
    "threads": (1, 1024),
}
# Each option that lists columns, and the kind that it gives them. The kinds' classes are not
# imported, because they load the numeric libraries.
_KIND_OPTIONS = {
    "categorical": "categorical",
    "numeric": "numeric",
    "text": "text",
    "set": "set",
    "ignore": "ignored",
}
COLUMN_OPTIONS = ("key", "predict", *_KIND_OPTIONS)
# Each option that has a setting for some columns.
COLUMN_SETTINGS = ("column_null_values", "weights", "buckets")
# As in an index.
_MOST_KEY_PARTS = 32
_SIZE = re.compile(r"\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*([kmgt])(?:i?b)?\s*", re.IGNORECASE | re.ASCII)


def has_skipgram() -> bool:
    """Skip-gram is gensim's, which is not installed with sqldi on Python 3.14 or later."""
    return find_spec("gensim") is not None


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How a run is carried out. Without `memory`, a refresh has what its training had."""

    threads: int | None = None
    memory: str | None = None
    deploy: bool = True
    engine: str = "local"
    # The URL of a Spark master. Default: Spark's own configuration, or else this machine.
    master: str | None = None

    def __post_init__(self) -> None:
        if self.threads is not None:
            _require_in_range("threads", self.threads)
        if self.memory is not None:
            memory_bytes(self.memory)
        if not isinstance(self.deploy, bool):
            raise InputError(f"deploy cannot be {self.deploy!r}.", "Give true or false.")
        if self.engine not in ("local", "spark"):
            raise InputError(f"engine cannot be {self.engine!r}.", "Give local or spark.")
        if self.master is not None and (self.engine != "spark" or not isinstance(self.master, str)):
            raise InputError(
                f"The master {self.master!r} is of no use here.",
                "Give a Spark URL such as spark://host:7077, together with "
                f"{spelling.option('engine', 'spark')}.",
            )

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        cls._require_known(values)
        return cls(**values)

    @classmethod
    def _require_known(cls, values: Mapping[str, Any]) -> None:
        known = [option.name for option in fields(cls)]
        for name in values:
            if name not in known:
                guess = "".join(f"Did you mean {x}? " for x in get_close_matches(name, known, 1))
                raise InputError(
                    f'There is no option "{name}".', f"{guess}The options are {', '.join(known)}."
                )

    def thread_count(self) -> int:
        """Return `threads`, or by default the number of cores that this process may use."""
        if self.threads is not None:
            return self.threads
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class TrainOptions(RunOptions):
    """A column that is not named gets its automatic kind. `TrainRequest` finds the stored names."""

    # Several names make a composite key, whose parts may have kinds of their own too.
    key: str | Sequence[str] | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()
    set: Sequence[str] = ()
    ignore: Sequence[str] = ()
    # Values that count as NULL: in every column whose type can hold them, or in one.
    null_values: Sequence[str] = ()
    column_null_values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # How much a column counts in its rows, where 1 is usual.
    weights: Mapping[str, float] = field(default_factory=dict)
    # About how many buckets a numeric column gets.
    buckets: Mapping[str, int] = field(default_factory=dict)
    # Columns to predict, or "all".
    predict: Sequence[str] = ()
    # Whether to learn from related tables too: from those on these paths, or else from the nearest.
    follow: bool = False
    follow_paths: Sequence[str] = ()
    dimensions: int = 128
    epochs: int = field(default_factory=lambda: 2 if has_skipgram() else 0)
    seed: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.key, str | None):
            parts = _column_names("key", self.key)
            if not 1 <= len(parts) <= _MOST_KEY_PARTS:
                raise InputError(
                    f"key cannot be {self.key!r}.", f"Name from 1 to {_MOST_KEY_PARTS} columns."
                )
            object.__setattr__(self, "key", parts if len(parts) > 1 else parts[0])
        for option in _KIND_OPTIONS:
            object.__setattr__(self, option, _column_names(option, getattr(self, option)))
        predict = [self.predict] if isinstance(self.predict, str) else self.predict
        object.__setattr__(self, "predict", _column_names("predict", predict))
        if not isinstance(self.follow, bool):
            raise InputError(f"follow cannot be {self.follow!r}.", "Give true or false.")
        paths = [self.follow_paths] if isinstance(self.follow_paths, str) else self.follow_paths
        if not _is_list_of(paths, (str,)):
            raise InputError(
                f"follow_paths cannot be {paths!r}.",
                "Give a list of paths, such as invoice.invoice_line.track.",
            )
        object.__setattr__(self, "follow_paths", tuple(dict.fromkeys(paths)))
        object.__setattr__(self, "null_values", _values("null_values", self.null_values))
        object.__setattr__(self, "column_null_values", _values_by_column(self.column_null_values))
        object.__setattr__(self, "weights", _numbers_by_column("weights", self.weights, 0.0, 100.0))
        object.__setattr__(self, "buckets", _numbers_by_column("buckets", self.buckets, 2, 1000))
        for option in ("dimensions", "epochs", "seed"):
            _require_in_range(option, getattr(self, option))
        self.given_kinds()

    @property
    def key_parts(self) -> tuple[str, ...]:
        """The columns of a composite key, and otherwise none."""
        return self.key if isinstance(self.key, tuple) else ()

    @property
    def follows(self) -> bool:
        return self.follow or bool(self.follow_paths)

    def given_kinds(self) -> dict[str, str]:
        kinds = {self.key: "key"} if isinstance(self.key, str) else {}
        for option, kind in _KIND_OPTIONS.items():
            for name in getattr(self, option):
                if kinds.setdefault(name, kind) != kind:
                    raise InputError(
                        f'Column "{name}" is given as both {kinds[name]} and {kind}.',
                        "Name each column in one option only.",
                    )
        return kinds

    def require_trainable(self) -> None:
        """Not checked on creation, because a refresh or an import needs no skip-gram."""
        if self.epochs and not has_skipgram():
            raise InputError(
                f"epochs cannot be {self.epochs}: skip-gram needs gensim, which is not installed.",
                f"Leave out {spelling.option('epochs')}, or install sqldi on Python 3.11 to "
                "3.13, which have gensim.",
            )

    def predicts(self, column: str) -> bool:
        return column in self.predict or ALL_COLUMNS in self.predict

    def null_values_of(self, column: str) -> list[str]:
        return [*self.null_values, *self.column_null_values.get(column, ())]

    def with_kinds(self, kinds: Mapping[str, str]) -> "TrainOptions":
        changes: dict[str, Any] = {
            option: [name for name in kinds if kinds[name] == kind]
            for option, kind in _KIND_OPTIONS.items()
        }
        changes["weights"] = {n: w for n, w in self.weights.items() if kinds.get(n) != "ignored"}
        changes["buckets"] = {n: b for n, b in self.buckets.items() if kinds.get(n) != "ignored"}
        changes["predict"] = [n for n in self.predict if kinds.get(n) != "ignored"]
        key = next((name for name in kinds if kinds[name] == "key"), None)
        return replace(self, key=key or self.key_parts or None, **changes)

    def overridden_by(self, given: Mapping[str, Any]) -> "TrainOptions":
        """Replace these options, but keep the kinds and settings of columns that they omit."""
        self._require_known(given)
        columns = {
            name: given[name] for name in ("key", *_KIND_OPTIONS, *COLUMN_SETTINGS) if name in given
        }
        new = TrainOptions.from_mapping(columns)
        named = new.given_kinds()
        kinds = {
            option: [name for name in getattr(self, option) if name not in named]
            + list(given.get(option, ()))
            for option in _KIND_OPTIONS
        }
        key = given.get("key", None if self.key in named else self.key)
        # A column's new kind may have no use for its former setting.
        weights = {n: w for n, w in self.weights.items() if named.get(n) not in ("key", "ignored")}
        buckets = {n: b for n, b in self.buckets.items() if named.get(n) in (None, "numeric")}
        changes: dict[str, Any] = {
            "predict": [
                n for n in self.predict if named.get(n) in (None, "categorical", "numeric")
            ],
            # Saying whether to follow also sets aside the paths that were named before.
            "follow_paths": () if "follow" in given else self.follow_paths,
            **given,
            **kinds,
            "key": key,
            "column_null_values": {**self.column_null_values, **new.column_null_values},
            "weights": {n: w for n, w in {**weights, **new.weights}.items() if w != 1},
            "buckets": {**buckets, **new.buckets},
        }
        if given.get("engine") == "local":
            changes.setdefault("master", None)
        return TrainOptions.from_mapping(asdict(self) | changes)

    def choices(self) -> dict[str, Any]:
        """Return the options that shape the model, where they are not the defaults."""

        def ordered(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {name: ordered(each) for name, each in value.items() if each != ()}
            return sorted(value) if isinstance(value, tuple) else value

        of_the_run, defaults = asdict(RunOptions()), asdict(TrainOptions())
        chosen = {name: ordered(value) for name, value in asdict(self).items()}
        # The order of a key's parts matters.
        chosen["key"] = list(self.key_parts) or self.key
        return {
            name: value
            for name, value in chosen.items()
            if name not in of_the_run and value != ordered(defaults[name])
        }

    def run_with(self, options: RunOptions) -> "TrainOptions":
        changes: dict[str, Any] = {
            "threads": options.threads,
            "memory": options.memory or self.memory,
            "deploy": options.deploy,
            "engine": options.engine,
            "master": options.master,
        }
        return replace(self, **changes)

    def budget(self) -> Budget:
        limit = memory_bytes(self.memory or DEFAULT_MEMORY)
        return Budget(limit, self.dimensions, self.thread_count())


@dataclass(frozen=True)
class TrainRequest:
    """The options that a user has given, which overrule those that the model has stored."""

    # A later mapping overrules an earlier one, as flags do a config file.
    given: Sequence[Mapping[str, Any]] = ()
    reset_options: bool = False
    if_needed: bool = False

    def __post_init__(self) -> None:
        for name in ("reset_options", "if_needed"):
            if not isinstance(getattr(self, name), bool):
                raise InputError(
                    f"{name} cannot be {getattr(self, name)!r}.", "Give true or false."
                )
        self.applied_to(TrainOptions())

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any], *earlier: Mapping[str, Any]) -> Self:
        given = dict(values)
        switches = [given.pop(name, False) for name in ("reset_options", "if_needed")]
        return cls([*earlier, given], *switches)

    @staticmethod
    def split_names(arguments: Sequence[str] | None, stored: Collection[str]) -> list[str]:
        """Split each argument at its commas, unless the whole of it is a column's name."""
        names = []
        for argument in arguments or []:
            parts = [argument] if argument in stored else argument.split(",")
            if not all(find_column(part, stored) for part in parts) and find_column(
                argument, stored
            ):
                parts = [argument]
            names += [part if part in stored else part.strip() for part in parts]
        return [name for name in dict.fromkeys(names) if name]

    def with_stored_names(self, stored: Collection[str]) -> Self:
        """Find the columns as they are stored. A key such as "a,b" is two, unless it names one."""

        def found(name: str) -> str:
            return name if name == ALL_COLUMNS else find_column(name, stored) or name

        def renamed(option: str, value: Any) -> Any:
            if option == "key" and isinstance(value, str):
                value = self.split_names([value], stored) or value
            if option in COLUMN_SETTINGS:
                return {found(name): each for name, each in value.items()}
            if option not in COLUMN_OPTIONS or value is None:
                return value
            return found(value) if isinstance(value, str) else list(map(found, value))

        given = [{option: renamed(option, v) for option, v in each.items()} for each in self.given]
        return replace(self, given=given)

    def applied_to(self, options: TrainOptions) -> TrainOptions:
        return reduce(TrainOptions.overridden_by, self.given, options)


def memory_bytes(size: object) -> int:
    """Read a size such as 2GB. As in PostgreSQL, a GB is 1024 MB."""
    match = _SIZE.fullmatch(size) if isinstance(size, str) else None
    if match is None:
        raise InputError(f"memory cannot be {size!r}.", "Give a size, such as 800MB or 2GB.")
    count = int(float(match[1]) * 1024 ** ("kmgt".index(match[2].lower()) + 1))
    if count < SMALLEST_LIMIT:
        least = f"{SMALLEST_LIMIT // MEBIBYTE}MB"
        raise InputError(
            f"{size} of memory is too little: the numeric libraries alone take half of the least.",
            f"Give {spelling.option('memory', least)} or more.",
        )
    return count


def _require_in_range(option: str, value: object) -> None:
    lowest, highest = _RANGES[option]
    if type(value) is not int or not lowest <= value <= highest:
        raise InputError(
            f"{option} cannot be {value!r}.", f"Give a whole number from {lowest} to {highest}."
        )


def _is_list_of(items: object, types: tuple[type, ...]) -> bool:
    return (
        isinstance(items, Sequence)
        and not isinstance(items, str)
        and all(isinstance(item, types) and "\0" not in str(item) for item in items)
    )


def _column_names(option: str, names: Any) -> tuple[str, ...]:
    if not _is_list_of(names, (str,)):
        raise InputError(f"{option} cannot be {names!r}.", "Give a list of column names.")
    return tuple(dict.fromkeys(names))


def _values(option: str, values: Any) -> tuple[str, ...]:
    if not _is_list_of(values, (str, int, float)):
        raise InputError(f"{option} cannot be {values!r}.", "Give a list of strings or numbers.")
    return tuple(dict.fromkeys(map(str, values)))


def _numbers_by_column(
    option: str, values: object, lowest: float, highest: float
) -> dict[str, Any]:
    """The numbers get the type of their limits."""
    number, types = type(lowest), (int, type(lowest))
    if not isinstance(values, Mapping) or not all(
        isinstance(name, str) and type(value) in types and lowest <= value <= highest
        for name, value in values.items()
    ):
        raise InputError(
            f"{option} cannot be {values!r}.",
            f"Give a {'whole ' if number is int else ''}number from {lowest:g} to {highest:g} for "
            f"each column, such as {spelling.option(option, {'age': 4})}.",
        )
    return {name: number(value) for name, value in values.items()}


def _values_by_column(values: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(values, Mapping):
        raise InputError(
            f"column_null_values cannot be {values!r}.", "Give a list for each column's name."
        )
    return {name: _values(f"The null values of {name}", listed) for name, listed in values.items()}
