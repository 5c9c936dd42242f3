"""The kernels on other CPUs, under qemu-user. `make test-neon` runs these."""

import shutil

import pytest

from support.kernels import EXIT_UNAVAILABLE, build_kernel_test, run

pytestmark = pytest.mark.emulated


def cross_compile(architecture, tmp_path_factory):
    compiler = f"{architecture}-linux-gnu-gcc"
    if not (shutil.which(compiler) and shutil.which(f"qemu-{architecture}")):
        package = f"gcc-{architecture.replace('_', '-')}-linux-gnu"
        pytest.fail(f"On Debian and Ubuntu, first run: apt install qemu-user {package}", False)
    return build_kernel_test(tmp_path_factory.mktemp(architecture), compiler, ["-static"])


@pytest.fixture(scope="module")
def arm_program(tmp_path_factory):
    return cross_compile("aarch64", tmp_path_factory)


@pytest.fixture(scope="module")
def x86_program(tmp_path_factory):
    return cross_compile("x86_64", tmp_path_factory)


@pytest.mark.parametrize("name", ["neon", "scalar"])
def test_arm_kernel_holds_its_properties(arm_program, name):
    result = run("qemu-aarch64", arm_program, name)
    assert result.stdout == f"{name} passed\n", result.stderr


def test_arm_picks_neon(arm_program):
    assert run("qemu-aarch64", arm_program, "--best").stdout == "neon\n"
    assert run("qemu-aarch64", arm_program, "avx2").returncode == EXIT_UNAVAILABLE


@pytest.mark.parametrize(
    ("cpu", "best", "too_new"),
    [
        ("Nehalem", "scalar", "avx2"),
        ("Haswell,-fma", "scalar", "avx2"),
        ("Haswell", "avx2", "avx512"),
    ],
)
def test_older_x86_gets_a_kernel_that_it_can_run(x86_program, cpu, best, too_new):
    emulated = ("qemu-x86_64", "-cpu", cpu, x86_program)
    assert run(*emulated, "--best").stdout == f"{best}\n"
    assert run(*emulated, too_new).returncode == EXIT_UNAVAILABLE


# AVX2's properties are left to real CPUs: qemu 7.2 reads past the 4-byte operand of a scalar
# fused multiply-add, into the guard page.
def test_scalar_kernel_needs_no_avx(x86_program):
    result = run("qemu-x86_64", "-cpu", "Nehalem", x86_program, "scalar")
    assert result.stdout == "scalar passed\n", result.stderr
