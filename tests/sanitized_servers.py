"""A pytest plugin: every test server runs an extension that is built with ASan and UBSan.

PostgreSQL itself is not instrumented, so an overflow that stays within a palloc block goes unseen.
"""

import re
import subprocess
from pathlib import Path

import pytest

from sqldi.server.cluster import PostgresCluster

_REPORT = re.compile(r"^.*(?:ERROR: \w+Sanitizer|runtime error:).*(?:\n.*){0,25}", re.MULTILINE)


@pytest.fixture(scope="session", autouse=True)
def _sanitized_servers():
    # Not at the top: conftest.py must be the first to import the package.
    from support import servers
    from support.kernels import SANITIZER_FLAGS

    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    if not Path(runtime).is_file():
        pytest.exit("This needs GCC with libasan and libubsan.", returncode=1)
    plain_start, plain_stop, reports = PostgresCluster.start, PostgresCluster.stop, set()

    def start(cluster, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LD_PRELOAD", runtime)
            # PostgreSQL frees nothing at exit, and measures its stack by the addresses of locals.
            patch.setenv("ASAN_OPTIONS", "detect_leaks=0:detect_stack_use_after_return=0")
            patch.setenv("UBSAN_OPTIONS", "print_stacktrace=1")
            plain_start(cluster, *arguments)

    def stop(cluster, *arguments):
        plain_stop(cluster, *arguments)
        if (log := cluster._layout.log).is_file():
            reports.update(_REPORT.findall(log.read_text(errors="replace")))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CC", " ".join(["cc", *SANITIZER_FLAGS]))
        patch.setattr(servers, "BUILD_CACHE", servers.BUILD_CACHE.with_name("sanitized-cache"))
        patch.setattr(PostgresCluster, "start", start)
        patch.setattr(PostgresCluster, "stop", stop)
        yield
    if reports:
        pytest.fail("\n\n".join(sorted(reports)), pytrace=False)
