"""The embedded server's optional TCP port, and the password that guards it."""

import os
import secrets
import socket
from dataclasses import dataclass
from pathlib import Path

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class TcpAddress:
    """All that a client needs. The password itself stays in its file."""

    port: int
    database: str
    user: str
    password_file: Path

    @property
    def url(self) -> str:
        return f"postgresql://{self.user}@{LOOPBACK}:{self.port}/{self.database}"

    @property
    def jdbc_url(self) -> str:
        return f"jdbc:postgresql://{LOOPBACK}:{self.port}/{self.database}?user={self.user}"


class TcpChoice:
    """What is remembered across restarts. Callers hold the layout's lock."""

    def __init__(self, directory: Path) -> None:
        self._port_file = directory / "port"
        self.password_file = directory / "password"

    def port(self) -> int | None:
        text = self._port_file.read_text().strip() if self._port_file.is_file() else ""
        return int(text) if text.isdecimal() else None

    def remember(self, port: int | None) -> None:
        if port is None:
            self._port_file.unlink(missing_ok=True)
        else:
            self._port_file.write_text(f"{port}\n")

    def password(self) -> str:
        """Return the password, and generate it first if its file is missing or empty."""
        with os.fdopen(os.open(self.password_file, os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
            if not (password := file.read().strip()):
                password = secrets.token_hex(24)
                file.write(f"{password}\n")
        return password


def why_unusable(port: int) -> str | None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        return f"Cannot listen on {LOOPBACK}:{port}: {os.strerror(error.errno or 0)}."
    return None
