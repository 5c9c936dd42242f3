"""How a message names an option or a command, in the words of the front end that will show it.

Write `f"Give {option('date_order', 'dmy')}."`, and the terminal shows `--date-order dmy` where
Python shows `date_order='dmy'`. Call these when the message is made, not in a module's constant.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from sqldi.printable import shell_word

_IRREGULAR_FLAGS = {
    "types": "--type",
    "column_null_values": "--null-values",
    "weights": "--weight",
    "follow_paths": "--follow-path",
}


class Spelling(Protocol):
    def option(self, name: str, value: object) -> str: ...

    def command(self, name: str, table: str | None) -> str: ...


class TerminalSpelling:
    """The default, which also serves the worker's log and the errors of its jobs."""

    def option(self, name: str, value: object) -> str:
        flag = _IRREGULAR_FLAGS.get(name, f"--{name.replace('_', '-')}")
        if value is None or value is True:
            return flag
        if value is False:
            return f"--no-{flag[2:]}"
        if isinstance(value, Mapping):
            value = [f"{key}={_listed(item)}" for key, item in value.items()]
        return f"{flag} {shell_word(_listed(value))}"

    def command(self, name: str, table: str | None) -> str:
        return f"`sqldi {name}`" if table is None else f"`sqldi {name} {shell_word(table)}`"


def _listed(value: object) -> str:
    return ",".join(value) if isinstance(value, list) else str(value)


TERMINAL = TerminalSpelling()
_current: ContextVar[Spelling] = ContextVar("spelling", default=TERMINAL)


def option(name: str, value: object = None) -> str:
    """Name an option, with or without a value. Both are given as Python takes them."""
    return _current.get().option(name, value)


def command(name: str, table: str | None = None) -> str:
    """Name a command, such as "train", with or without its table."""
    return _current.get().command(name, table)


@contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    """Use this spelling for the messages that the block makes."""
    token = _current.set(spelling)
    try:
        yield
    finally:
        _current.reset(token)
