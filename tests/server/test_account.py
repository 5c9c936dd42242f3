"""The system account that root's server runs as."""

import os
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from sqldi.server import programs


@pytest.mark.skipif(os.geteuid() != 0, reason="only root creates the account")
def test_first_commands_that_start_together_get_one_account(monkeypatch):
    name = f"_sqldi_{secrets.token_hex(4)}"
    monkeypatch.setattr(programs, "SYSTEM_ACCOUNT", name)
    try:
        with ThreadPoolExecutor(6) as pool:
            users = set(pool.map(lambda _: programs.ServerUser.current(), range(6)))
        assert users == {programs.ServerUser.current()}
    finally:
        subprocess.run(["/usr/sbin/userdel", name], check=True)
