"""Running the real `sqldi` command."""

import os
import subprocess
import sys

SQLDI = (sys.executable, "-m", "sqldi")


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
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("timeout", 600)
    return subprocess.run(
        [*command, *map(str, args)],
        env=cli_environment(env),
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
