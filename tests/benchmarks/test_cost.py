"""The cost benchmark runs from end to end. Its timings mean nothing at this scale."""

import json
import subprocess
import sys

import pytest

from support.cli import cli_environment
from support.servers import REPOSITORY


@pytest.mark.skipgram
def test_the_loans_are_measured(tmp_path):
    options = ["--scale", "0.001", "--only", "loans", "--only", "largest"]
    options += ["--json", tmp_path / "cost.json"]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.cost", *options],
        cwd=REPOSITORY,
        env=cli_environment(),
        capture_output=True,
        text=True,
        check=False,
    )

    assert run.returncode == 0, run.stderr
    results = json.loads((tmp_path / "cost.json").read_text())
    (largest,) = results["largest"][0]["rows"]
    assert (largest["rows"], largest["keys"]) == (202 * 500, 30 * 272)
    plain, *runs = results["loans"][0]["rows"]
    assert plain["CPU, s"] > 0
    assert ["skipgram" in row["phases, s"] for row in runs] == [True, False, False]
    assert all(row["peak, MB"] > 50 and row["of which the server"] > 0 for row in runs)
