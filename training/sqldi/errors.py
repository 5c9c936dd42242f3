"""The errors that sqldi reports to its users."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqldi.printable import printable, printable_sql


class SqldiError(Exception):
    """A failure that the user can act on: `message` says what happened, `hint` what to do.

    Both may quote users' text, and both are safe to print.
    """

    def __init__(self, message: str, hint: str | None = None) -> None:
        self.message = printable(message)
        self.hint = hint and printable_sql(hint)
        super().__init__(self.message, self.hint)

    def __str__(self) -> str:
        return f"{self.message}\nHint: {self.hint}" if self.hint else self.message


class InputError(SqldiError):
    """An argument, or the data that it names, cannot be used."""


class ConnectError(SqldiError):
    """The database cannot be reached."""


class QueryError(SqldiError):
    """The database refused a statement. `sqlstate` is PostgreSQL's code, if it sent one."""

    sqlstate: str | None = None


class ServerError(SqldiError):
    """The embedded server cannot be installed, started or stopped."""


class BuildError(SqldiError):
    """The extension cannot be compiled or installed."""


class DiskError(SqldiError):
    """Temporary data cannot be written."""


class CancelledError(SqldiError):
    """The run's job was cancelled, or was deleted because its table was dropped."""

    def __init__(self, job_id: int) -> None:
        super().__init__(f"Job {job_id} was cancelled, or its table was dropped.")


class ClusterError(SqldiError):
    """Spark cannot be started, or a job on it has failed."""


@contextmanager
def file_errors() -> Iterator[None]:
    """Turn the operating system's refusals, such as a missing file, into `InputError`."""
    try:
        yield
    except OSError as error:
        reason = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        raise InputError(reason) from error
