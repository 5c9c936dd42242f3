"""The SQL behind questions."""
