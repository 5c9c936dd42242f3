"""The one place where the driver's errors become sqldi's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

import psycopg

from sqldi.errors import InputError, QueryError
from sqldi.printable import printable

# What to advise for each class of error, where the server sends no hint of its own.
Hints: TypeAlias = Mapping[type[psycopg.Error], str]


def query_error(error: psycopg.Error, hints: Hints | None = None) -> QueryError:
    error.args = (printable(str(error)),)  # A traceback shows it as the cause.
    found = error.diag
    lines = [found.message_primary or str(error), found.message_detail]
    hint = found.message_hint or (hints or {}).get(type(error))
    failure = QueryError("\n".join(filter(None, lines)), hint)
    failure.sqlstate = error.sqlstate
    return failure


@contextmanager
def own_errors(hints: Hints | None = None) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise query_error(error, hints) from error
    except UnicodeEncodeError as error:
        raise InputError(f"The text is not valid Unicode: {error.reason}.") from None
