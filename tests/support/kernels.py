"""Building and running the kernels' C test program."""

import subprocess

from support.servers import REPOSITORY

EXIT_UNAVAILABLE = 77
SANITIZER_FLAGS = [
    "-g",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
]

_EXTENSION = REPOSITORY / "extension"


def build_kernel_test(directory, compiler="cc", flags=()):
    program = directory / "kernel_test"
    sources = [_EXTENSION / "test" / "kernel_test.c", *(_EXTENSION / "src/kernels").glob("*.c")]
    options = ["-O2", "-Wall", "-Wextra", "-Werror", f"-I{_EXTENSION / 'src'}", *flags]
    subprocess.run([compiler, *options, *sources, "-lm", "-o", program], check=True)
    return program


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)
