"""The embedded server's postgresql.conf settings."""

from collections.abc import Mapping
from pathlib import Path

from sqldi.server.layout import PORT

_TUNING = {
    "shared_buffers": "256MB",
    "work_mem": "64MB",
    "maintenance_work_mem": "256MB",
    "max_wal_size": "2GB",
    # conda-forge's build comes without the JIT library.
    "jit": "off",
}

# These settings collect the figures that sqldi_perf's views show.
_MONITORING = {
    "track_io_timing": "on",
    "track_wal_io_timing": "on",
    "track_functions": "pl",
    "pg_stat_statements.track_planning": "on",
}


def render_settings(socket_dir: Path, preload: bool, overrides: Mapping[str, str]) -> str:
    settings = {
        # The socket asks for no password: its private directory is all that keeps others out.
        "listen_addresses": "",
        "unix_socket_directories": f'"{socket_dir}"',
        "unix_socket_permissions": "0700",
        "port": str(PORT),
        "shared_preload_libraries": "pg_stat_statements, sqldi" if preload else "",
        **_TUNING,
        **_MONITORING,
        **overrides,
    }
    lines = ["# sqldi rewrites this file. Use ALTER SYSTEM for settings of your own."]
    lines += [f"{name} = {_quote(value)}" for name, value in settings.items()]
    return "\n".join(lines) + "\n"


def _quote(value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace("'", "''")
    return f"'{escaped}'"
