"""Running the real `sqldi` command."""

import os
import subprocess
import sys

from support.forking import run_forked

SQLDI = (sys.executable, "-m", "sqldi")
_TIMEOUT = 600


def cli_environment(overrides=None):
    """The caller's environment, less anything that could lead to a database of the developer's."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PG", "SQLDI_")) and name != "FORCE_COLOR"
    }
    # A home that cannot be created: a test that names no database fails instead of making one.
    defaults = {"SQLDI_HOME": f"{os.devnull}/sqldi", "COLUMNS": "120"}
    return inherited | defaults | {name: str(value) for name, value in (overrides or {}).items()}


def run_cli(*args, env=None, command=SQLDI, **options):
    """Run `sqldi` with `env` added to its environment. `options` go to `subprocess.run`."""
    arguments, environment = [*map(str, args)], cli_environment(env)
    # Whatever shapes a process from its start needs a new one.
    is_plain = set(env or {}) <= {"SQLDI_DSN", "SQLDI_HOME", "COLUMNS"}
    if command is SQLDI and is_plain and not options:
        return run_forked(arguments, environment, _TIMEOUT)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("timeout", _TIMEOUT)
    return subprocess.run(
        [*command, *arguments],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
        **options,
    )


def assert_refused(result, *phrases):
    """Check that a command failed with one message, which holds every phrase."""
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    assert sum(line.startswith("Error: ") for line in result.stderr.splitlines()) == 1
    for phrase in phrases:
        assert phrase in result.stderr
