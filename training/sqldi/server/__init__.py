"""The embedded PostgreSQL server, and building and installing the extension."""

from sqldi.server.embedded import EmbeddedServer, ServerStatus
from sqldi.server.layout import default_home

__all__ = ["EmbeddedServer", "ServerStatus", "default_home"]
