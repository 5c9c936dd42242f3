"""The quality benchmark on nycflights13, with floors that any sound recipe clears."""

import json
import subprocess
import sys

import pytest

from support.cli import cli_environment
from support.servers import REPOSITORY

LOOSE_FLOORS = {"aircraft": 0.75, "carrier": 0.88, "routes": 0.65, "geography": 0.28}


def run_benchmark(*options):
    return subprocess.run(
        [sys.executable, "-m", "benchmarks.quality", *options],
        cwd=REPOSITORY,
        env=cli_environment(),
        capture_output=True,
        text=True,
        check=False,
    )


def test_flights_clear_loose_floors_and_beat_one_hot_vectors(tmp_path):
    saved = tmp_path / "results.json"
    tasks = [f"--task={task}" for task in LOOSE_FLOORS]
    run = run_benchmark(*tasks, "--contender=sqldi", "--contender=one-hot", "--json", saved)

    assert saved.exists(), run.stderr
    results = json.loads(saved.read_text())["tasks"]
    for task, floor in LOOSE_FLOORS.items():
        result = results[task]
        assert result["scores"]["sqldi"] >= floor, task
        assert result["holds"] == (result["scores"]["sqldi"] >= result["floor"])
        assert f"| {result['title']} |" in run.stdout
    for task in ("aircraft", "carrier"):
        assert results[task]["scores"]["sqldi"] > results[task]["scores"]["one-hot"]
    assert (run.returncode == 0) == all(result["holds"] for result in results.values())


def test_a_cached_rival_is_not_trained_again_and_a_missing_one_is_not_run(tmp_path):
    options = ["--task=tumours", "--contender=isolation-forest", "--cache", tmp_path]
    first = run_benchmark(*options)
    second = run_benchmark(*options, "--contender=tfidf", "--only-cached")

    assert "Training isolation-forest" in first.stderr
    assert "Training" not in second.stderr
    (row,) = (line for line in first.stdout.splitlines() if "breast cancer" in line)
    score = row.split("|")[-2].strip()
    assert float(score) > 0.9
    assert f"| not run | {score} |" in second.stdout


@pytest.mark.parametrize(
    ("option", "complaint"),
    [("--task=churn", "--data is needed for: churn"), ("--only-cached", "needs --cache")],
)
def test_impossible_requests_are_refused(option, complaint):
    run = run_benchmark(option)

    assert run.returncode == 2
    assert complaint in run.stderr
