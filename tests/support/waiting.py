"""Waiting for what another process will do."""

import time


def wait_for(db, condition, parameters=None, seconds=60):
    """Return the value of an SQL expression, once it is neither NULL nor false."""
    deadline = time.monotonic() + seconds
    while not (value := db.execute(f"SELECT {condition}", parameters).fetchone()[0]):
        assert time.monotonic() < deadline, condition
        time.sleep(0.02)
    return value
