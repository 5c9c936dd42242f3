"""The query benchmark runs from end to end. Its timings mean nothing at this scale."""

import json
import subprocess
import sys

from support.cli import cli_environment
from support.servers import REPOSITORY

ROWS_BY_CASE = {
    "top-ten": 4,
    "floors": 16,
    "workload": 13,
    "rows": 2,
    "predictions": 1,
    "clients": 6,
    "memory": 2,
}


def test_every_case_reports_and_the_answers_agree(tmp_path):
    saved = tmp_path / "results.json"
    options = ["--scale", "0.0005", "--rounds", "1", "--json", saved]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.queries", *options],
        cwd=REPOSITORY,
        env=cli_environment(),
        capture_output=True,
        text=True,
        check=False,
    )

    assert run.returncode == 0, run.stderr
    results = json.loads(saved.read_text())
    assert {case: len(results[case][0]["rows"]) for case in ROWS_BY_CASE} == ROWS_BY_CASE
    assert {row["vectors"] for row in results["most-similar"][0]["rows"]} == {"items", "noise"}
    assert "scalar" in {row["kernel"] for row in results["kernels"][0]["rows"]}
    for case in ("top-ten", "floors", "workload", "kernels"):
        assert all(row["same answer"] for row in results[case][0]["rows"])
    assert all(row["right answers"] for row in results["top-ten"][1]["rows"])
    for tables in results.values():
        assert all(f"## {table['title']}\n" in run.stdout for table in tables)
