"""Connections, sessions and relation names."""
