"""`sqldi server`: the embedded server."""

import json
from typing import Annotated

import typer

from sqldi.api.target import embedded_server
from sqldi.cli.common import JsonOption, report_progress, stderr, stdout
from sqldi.errors import InputError

# The status that pg_ctl and init scripts use for "not running".
_EXIT_NOT_RUNNING = 3

app = typer.Typer(no_args_is_help=True, help="Manage the embedded PostgreSQL server.")


@app.command()
def start(
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1024,
            max=65535,
            help="From now on, also listen on this port of 127.0.0.1, with a generated password.",
        ),
    ] = None,
    no_port: Annotated[bool, typer.Option("--no-port", help="Close that port again.")] = False,
) -> None:
    """Start the server and its worker, creating it first if need be.

    If the remembered port is taken, the server says so and runs without it until its next restart.

    For a new password, delete the password file and give --port again.
    """
    if port and no_port:
        raise InputError("--port and --no-port contradict each other.", "Give one of them.")
    server = embedded_server(report_progress)
    if port or no_port:
        server.start()
        server.set_port(port)
    server.start(with_worker=True)
    stderr.print(f"The embedded server in {server.home} is running. Open it with: sqldi psql")
    if tcp := server.status().tcp:
        stderr.print(f"Other programs can connect to {tcp.url}\nor, with JDBC, to {tcp.jdbc_url}")
        stderr.print(f"The password is in {tcp.password_file}")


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
        "port": found.tcp and found.tcp.port,
        "url": found.tcp and found.tcp.url,
        "jdbc": found.tcp and found.tcp.jdbc_url,
        "password_file": found.tcp and str(found.tcp.password_file),
        "log": str(found.log) if found.created else None,
    }
    if as_json:
        stdout.print(json.dumps(report, indent=2))
    else:
        for name, value in report.items():
            if value is not None:
                stdout.print(f"{name + ':':<15}{value}")
    if not found.running:
        raise typer.Exit(_EXIT_NOT_RUNNING)


@app.command()
def dsn() -> None:
    """Print the server's connection string, starting it first if need be."""
    server = embedded_server(report_progress)
    server.start(with_worker=True)
    stdout.print(server.dsn())
