"""Compiling the extension, and copying the result into a PostgreSQL installation."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from sqldi.errors import BuildError
from sqldi.install.sources import library_digest, source_digest, source_root
from sqldi.server.installation import Installation
from sqldi.server.programs import last_lines

_BUILDS_KEPT = 12
_PLAIN_PATH = re.compile(r"[\w/.+-]+")

# Set when sqldi itself runs under make; they would leak that make's options into this one.
_OUTER_MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")


def require_build_tools() -> None:
    missing = []
    if not shutil.which(_chosen_compiler() or "cc"):
        missing.append(f"a C compiler ({_chosen_compiler() or 'cc'})")
    if not shutil.which("make"):
        missing.append("make")
    if missing:
        raise BuildError(
            f"Cannot build the sqldi extension without {' and '.join(missing)}.",
            "On Debian and Ubuntu: apt install build-essential. On Fedora: dnf install gcc make.",
        )


def require_write_access(installation: Installation) -> None:
    for directory in (installation.library_dir, installation.extension_dir):
        if not os.access(directory, os.W_OK):
            raise BuildError(
                f"Cannot write to {directory}.",
                "Run this command as the owner of that directory, for example with sudo.",
            )


@contextmanager
def built_extension(installation: Installation, cache: Path) -> Iterator[Path]:
    """Yield a directory with the extension's files, compiling them unless `cache` has them."""
    version_digest = hashlib.sha256(installation.version.encode()).hexdigest()[:8]
    build = cache / f"{source_digest()}-{version_digest}"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "lock"):
        if not build.is_dir():
            unfinished = cache / "unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            same_library = next(cache.glob(f"{library_digest()}.*-{version_digest}"), None)
            _compile(installation, unfinished, scripts_only=same_library is not None)
            if same_library is not None:
                shutil.copytree(same_library / "lib", unfinished / "lib")
            unfinished.rename(build)
        build.touch()
        builds = sorted(cache.glob("*-*"), key=lambda path: path.stat().st_mtime, reverse=True)
        for stale in builds[_BUILDS_KEPT:]:
            shutil.rmtree(stale)
        yield build


def install_files(build: Path, installation: Installation) -> None:
    for library in (build / "lib").iterdir():
        _replace_file(library, installation.library_dir, mode=0o755)
    for script in (build / "share" / "extension").iterdir():
        _replace_file(script, installation.extension_dir, mode=0o644)


def _replace_file(source: Path, directory: Path, mode: int) -> None:
    # Writing into a library that a server has loaded would crash it; a rename leaves it be.
    unfinished = directory / f".{source.name}.new"
    shutil.copyfile(source, unfinished)
    unfinished.chmod(mode)
    unfinished.replace(directory / source.name)


def _chosen_compiler() -> str | None:
    words = os.environ.get("CC", "").split()
    return words[0] if words else None


def _compile(installation: Installation, destination: Path, *, scripts_only: bool) -> None:
    require_build_tools()
    with tempfile.TemporaryDirectory(prefix="sqldi-build-") as scratch_name:
        # make cannot handle blanks or quotes in paths, so it sees only relative links.
        scratch = Path(scratch_name)
        (scratch / "sources").symlink_to(source_root())
        (scratch / "pg_config").symlink_to(installation.pg_config)
        command = [
            "make",
            "--silent",
            f"--jobs={os.cpu_count() or 1}",
            "--file=sources/extension/Makefile",
            "install",
            "PG_CONFIG=./pg_config",
            "DESTDIR=staged",
            "pkglibdir=/lib",
            "datadir=/share",
        ]
        if scripts_only:
            command.append("SCRIPTS_ONLY=1")
        if _chosen_compiler():
            command.append(f"CC={os.environ['CC']}")
        if not _PLAIN_PATH.fullmatch(str(installation.pgxs)):
            command += _link_awkward_installation(installation, scratch)

        result = subprocess.run(
            command,
            cwd=scratch,
            env={k: v for k, v in os.environ.items() if k not in _OUTER_MAKE_VARIABLES},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if result.returncode != 0:
            raise BuildError(
                f"Cannot build the sqldi extension for {installation.version}:\n"
                + last_lines(result.stderr, 30),
                "Check that the C library's headers are installed, or pick a compiler with CC.",
            )
        shutil.copytree(scratch / "staged", destination)


def _link_awkward_installation(installation: Installation, scratch: Path) -> list[str]:
    """Reach an installation whose path has blanks or quotes through links in `scratch`.

    PGXS writes that path unquoted into several make variables. Return overrides for them.
    """
    pgxs_root = installation.pgxs.parents[2]
    (scratch / "pgxs").symlink_to(pgxs_root)
    (scratch / "include").symlink_to(installation.include_dir)
    (scratch / "server").symlink_to(installation.server_include_dir)
    return [
        f"PGXS=pgxs/{installation.pgxs.relative_to(pgxs_root)}",
        "includedir_server=server",
        "includedir_internal=include/internal",
        "libdir=.",
        "rpath=",
        "CPPFLAGS=-D_GNU_SOURCE -isystem include",
        "CFLAGS=-O2 -fno-strict-aliasing -fwrapv -fexcess-precision=standard",
        "LDFLAGS=",
        "ICU_CFLAGS=",
        "LIBNUMA_CFLAGS=",
        "LIBURING_CFLAGS=",
    ]
