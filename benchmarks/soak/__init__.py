"""Queries against models that keep changing, each checked against the version that it saw."""
