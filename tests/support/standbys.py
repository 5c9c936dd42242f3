"""Streaming standbys, and running programs as the server's user."""

from contextlib import contextmanager

from sqldi.server.layout import make_private_directory
from sqldi.server.programs import ServerUser
from support.servers import reachable_directory


def run_as_server(*command):
    result = ServerUser.current().run(*command)
    assert result.returncode == 0, result.stdout + result.stderr


@contextmanager
def work_directory():
    with reachable_directory() as parent:
        make_private_directory(parent / "work", ServerUser.current())
        yield parent / "work"


@contextmanager
def standby_of(server):
    """Yield the standby's socket directory."""
    with work_directory() as work:
        data, pg_ctl = f"--pgdata={work / 'data'}", server.bin_dir / "pg_ctl"
        backup = server.bin_dir / "pg_basebackup"
        run_as_server(backup, data, "-R", "--checkpoint=fast", "--no-sync", "-d", server.dsn())
        run_as_server(pg_ctl, data, "start", f"--log={work / 'log'}", f"--options=-k {work}")
        try:
            yield str(work)
        finally:
            run_as_server(pg_ctl, data, "stop", "--mode=immediate")
