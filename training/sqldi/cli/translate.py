"""`sqldi translate`: Db2 SQL in, PostgreSQL out."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sqldi.cli.common import DsnOption, stderr, stdout
from sqldi.errors import InputError
from sqldi.printable import printable_sql


def translate(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Db2 SQL. Default: stdin.", show_default=False),
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The input's encoding, such as cp037 for EBCDIC. Default: UTF-8, UTF-16 or "
            "Windows-1252, whichever fits.",
            show_default=False,
        ),
    ] = None,
    dsn: DsnOption = None,
) -> None:
    """Rewrite queries written for Db2 SQL Data Insights so that PostgreSQL runs them.

    If there is a database, it looks up the names and types of their columns there.
    """
    from sqldi.api.translation import translate_script

    translated, notices = translate_script(_read(file), encoding, dsn)
    for notice in notices:
        stderr.print(f"Note: {notice}")
    if sys.stdout.isatty():
        stdout.print(printable_sql(translated.replace("\r\n", "\n")), end="")
        return
    # As bytes, so that neither the locale nor newline translation changes the text.
    sys.stdout.buffer.write(translated.encode())
    sys.stdout.buffer.flush()


def _read(file: Path | None) -> bytes:
    if file is None or file == Path("-"):
        if sys.stdin.isatty():
            stderr.print("Type or paste Db2 SQL, then press Ctrl-D.", style="dim")
        return sys.stdin.buffer.read()
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror}.", "Name a file of SQL, or pipe the SQL in."
        ) from None
