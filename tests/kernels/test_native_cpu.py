"""The kernels on the CPU that runs the tests. The properties are in extension/test/."""

from pathlib import Path

import pytest

from support.kernels import EXIT_UNAVAILABLE, build_kernel_test, run

# Fastest first, each with what it needs in /proc/cpuinfo.
REQUIRED_FEATURES = {
    "avx512": {"avx512f", "avx512bw"},
    "avx2": {"avx2", "fma"},
    "neon": {"asimd"},
    "scalar": set(),
}
CPU_FEATURES = set(Path("/proc/cpuinfo").read_text().split())
RUNNABLE = [name for name, features in REQUIRED_FEATURES.items() if features <= CPU_FEATURES]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_kernel_test(tmp_path_factory.mktemp("kernels"))


@pytest.mark.parametrize("name", RUNNABLE)
def test_kernel_holds_its_properties(program, name):
    result = run(program, name)
    assert result.stdout == f"{name} passed\n", result.stderr


@pytest.mark.parametrize("name", [*sorted(REQUIRED_FEATURES.keys() - RUNNABLE), "unknown", ""])
def test_kernel_that_cannot_run_is_not_offered(program, name):
    assert run(program, name).returncode == EXIT_UNAVAILABLE


def test_dispatch_picks_the_fastest(program):
    assert run(program, "--best").stdout.strip() == RUNNABLE[0]
