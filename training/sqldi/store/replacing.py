"""Writing a file whole or not at all. Only its owner can read it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sqldi.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.", "Give the name of a file to write.")
    target = Path(os.path.realpath(path))
    try:
        descriptor, unfinished = tempfile.mkstemp(".unfinished", ".sqldi-", target.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            Path(unfinished).replace(target)
        finally:
            Path(unfinished).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}.", "Choose another place, or make room."
        ) from error
