"""Connections, sessions, relation names, and one mapping of database errors."""
