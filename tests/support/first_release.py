"""The real sqldi 0.1.0, taken from this repository's history and run in processes of its own."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from sqldi.server import EmbeddedServer
from sqldi.server.build import built_extension, install_files
from sqldi.server.installation import Installation
from sqldi.server.layout import ServerPaths
from sqldi.server.programs import ServerUser
from support.cli import run_cli
from support.servers import BUILD_CACHE, POSTGRES_MAJOR, REPOSITORY, reachable_directory

_COMMIT = "560072d0010600884e9dfe08a7ae3e15c830d93a"
_SOURCES = REPOSITORY / "build" / "release-0.1.0"

# 0.1.0 does not run on PostgreSQL 16.
MAJOR = max(POSTGRES_MAJOR, 17)

_START = """
import sys
from pathlib import Path
from sqldi.server import EmbeddedServer
home, major, preload, cache = sys.argv[1:]
EmbeddedServer(
    Path(home), int(major), preload == "True", settings={"fsync": "off"}, build_cache=Path(cache)
).start()
"""


def old_environment():
    """What makes Python import 0.1.0. Without its commit, as in a shallow clone, this fails."""
    _SOURCES.parent.mkdir(exist_ok=True)
    with FileLock(f"{_SOURCES}.lock"):
        if not _SOURCES.is_dir():
            archive = ["git", "-C", REPOSITORY, "archive", _COMMIT]
            contents = subprocess.run(archive, stdout=subprocess.PIPE, check=True).stdout
            unfinished = Path(tempfile.mkdtemp(dir=_SOURCES.parent))
            subprocess.run(["tar", "-x", "-C", unfinished], input=contents, check=True)
            unfinished.rename(_SOURCES)
    return {"PYTHONPATH": _SOURCES / "training"}


def run_old_cli(*arguments, env=None, **options):
    result = run_cli(*arguments, env=old_environment() | (env or {}), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_old_python(program, *arguments):
    run_old_cli(*arguments, command=(sys.executable, "-c", program))


@contextmanager
def old_server(preload=True):
    """A server that 0.1.0 has set up. Its `start` would upgrade it, so use `restart_server`."""
    with reachable_directory() as home:
        server = EmbeddedServer(home, MAJOR, preload)
        try:
            run_old_python(_START, home, MAJOR, preload, BUILD_CACHE)
            yield server
        finally:
            server.stop(immediately=True)


def install_new_files(server):
    """Do what `sqldi install` does, from the tests' cache of builds."""
    installation = Installation.inspect(server.bin_dir / "pg_config")
    with built_extension(installation, BUILD_CACHE) as build:
        install_files(build, installation)


def restart_server(server):
    data = data_directory(server)
    restart = (server.bin_dir / "pg_ctl", "restart", "-D", data, "-l", server.status().log)
    ServerUser.owning(data).run(*restart).check_returncode()


def data_directory(server):
    return ServerPaths(server.home, server.major).data
