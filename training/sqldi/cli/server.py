"""`sqldi server`: the embedded server."""

import json

import typer

from sqldi.api.target import embedded_server
from sqldi.cli.common import JsonOption, report_progress, stderr, stdout

# The status that pg_ctl and init scripts use for "not running".
_EXIT_NOT_RUNNING = 3

app = typer.Typer(no_args_is_help=True, help="Manage the embedded PostgreSQL server.")


@app.command()
def start() -> None:
    """Start the server and its worker, creating it first if need be."""
    server = embedded_server(report_progress)
    server.start(with_worker=True)
    stderr.print(f"The embedded server in {server.home} is running. Open it with: sqldi psql")


@app.command()
def stop() -> None:
    """Stop the server and its worker. The data stays."""
    server = embedded_server(report_progress)
    outcome = "has stopped" if server.status().running else "was not running"
    server.stop()
    stderr.print(f"The embedded server in {server.home} {outcome}.")


@app.command()
def status(as_json: JsonOption = False) -> None:
    """Say whether the server is running. The exit status is 3 if it is not."""
    server = embedded_server(report_progress)
    found = server.status()
    report = {
        "state": "running" if found.running else "stopped" if found.created else "not created",
        "home": str(server.home),
        "postgres": server.major,
        "pid": found.pid,
        "worker": found.worker_pid,
        "dsn": server.dsn() if found.running else None,
        "log": str(found.log) if found.created else None,
    }
    if as_json:
        stdout.print(json.dumps(report, indent=2))
    else:
        for name, value in report.items():
            if value is not None:
                stdout.print(f"{name + ':':<10}{value}")
    if not found.running:
        raise typer.Exit(_EXIT_NOT_RUNNING)


@app.command()
def dsn() -> None:
    """Print the server's connection string, starting it first if need be."""
    server = embedded_server(report_progress)
    server.start(with_worker=True)
    stdout.print(server.dsn())
