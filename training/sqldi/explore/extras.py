"""Libraries that only some methods need, and that a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqldi.errors import SqldiError

_PACKAGES = {"faiss": "faiss-cpu", "matplotlib": "matplotlib"}


@contextmanager
def needing(module: str) -> Iterator[None]:
    """Put this around an import, to say what to install if `module` is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != module:
            raise
        raise SqldiError(
            f"This needs {module}, which is not installed.",
            f"Run: pip install {_PACKAGES[module]}  (sqldi's extra `explore` includes it)",
        ) from None
