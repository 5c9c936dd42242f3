"""The kernels under AddressSanitizer and UndefinedBehaviorSanitizer."""

import pytest

from support.kernels import EXIT_UNAVAILABLE, SANITIZER_FLAGS, build_kernel_test, run

pytestmark = pytest.mark.sanitized


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_kernel_test(tmp_path_factory.mktemp("sanitized"), flags=SANITIZER_FLAGS)


@pytest.mark.parametrize("name", ["scalar", "avx2", "avx512", "neon"])
def test_kernel_holds_its_properties(program, name):
    result = run(program, name)
    if result.returncode == EXIT_UNAVAILABLE:
        pytest.skip("this CPU cannot run it")
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{name} passed\n", "")
