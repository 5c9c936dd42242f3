"""Connections, sessions, relation names, safe reads, and one mapping of database errors."""
