"""Where the extension's C and SQL sources are, and whether they have changed."""

import hashlib
from pathlib import Path

from sqldi.errors import BuildError

_LIBRARY_INPUTS = (
    "extension/Makefile",
    "extension/*.mk",
    "extension/compat/*.h",
    "extension/src/**/*.[ch]",
)
_SCRIPT_INPUTS = ("extension/*.control", "sql/*.manifest", "sql/**/*.sql", "udfs/**/*.sql")


def source_root() -> Path:
    """Return the directory that holds extension/, sql/ and udfs/."""
    package = Path(__file__).resolve().parents[1]
    in_wheel, in_checkout = package / "_sources", package.parents[1]
    for root in (in_wheel, in_checkout):
        if (root / "extension" / "sqldi.control").is_file():
            return root
    raise BuildError(f"The extension's sources are missing from {package}.", "Reinstall sqldi.")


def releases() -> list[str]:
    """Return every release up to this one, oldest first. The nth has the schema version n."""
    steps = (source_root() / "sql" / "steps").glob("*.*.*")
    return sorted((step.name for step in steps), key=release_order)


def release_order(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")))


def source_digest() -> str:
    """Return a digest of every file that the build reads."""
    return f"{library_digest()}.{_digest(_SCRIPT_INPUTS)}"


def library_digest() -> str:
    return _digest(_LIBRARY_INPUTS)


def _digest(patterns: tuple[str, ...]) -> str:
    root = source_root()
    digest = hashlib.sha256()
    for pattern in patterns:
        for path in sorted(root.glob(pattern)):
            if path.is_file():
                digest.update(path.relative_to(root).as_posix().encode())
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]
