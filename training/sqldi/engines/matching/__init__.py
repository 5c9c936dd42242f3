"""A match from its tables to its result. `run.py` has the steps."""
