"""Starting Spark, and running its jobs so that they show progress and can be cancelled."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from uuid import uuid4

from sqldi.engines.spark import encryption
from sqldi.errors import ClusterError, InputError, SqldiError

if TYPE_CHECKING:
    from pyspark import SparkContext

_Result = TypeVar("_Result")

_POLL_SECONDS = 0.2

# How an executor's traceback ends. Spark appends a code, or its own frames, each after a tab.
_OUR_ERROR = re.compile(
    r"sqldi\.errors\.(\w+): (.*?)(?:\nHint: (.*?))?\n(?:\n|\t| SQLSTATE|$)", re.DOTALL
)
_ANY_ERROR = re.compile(r"^(?:: )?([\w.]+(?:Error|Exception): .*)", re.MULTILINE)


def require_spark() -> None:
    if find_spec("pyspark") is None:
        raise InputError(
            "The Spark engine needs pyspark.",
            "Run: pip install 'pyspark>=4,<5'  (sqldi's extra `spark` includes it)",
        )
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which(Path(java_home, "bin", "java") if java_home else "java"):
        where = f"in JAVA_HOME, {java_home}" if java_home else "on PATH"
        raise InputError(
            f"Spark needs Java, and there is none {where}.",
            "Install Java 17 or 21, on Debian with: apt install default-jre-headless",
        )


class Cluster:
    def __init__(self, context: "SparkContext") -> None:
        self.context = context
        self._is_encrypted = encryption.is_encrypted(context)

    def sendable(self, dsn: str) -> str:
        """Return as much of a connection string as may travel to the executors."""
        return dsn if self._is_encrypted else encryption.without_secrets(dsn)

    def run(self, action: Callable[[], _Result], report: Callable[[float], None]) -> _Result:
        """`report` hears the share of tasks that are done. If it raises, the jobs are cancelled."""
        group = f"sqldi-{uuid4().hex}"

        def run_in_group() -> _Result:
            self.context.setJobGroup(group, "sqldi")
            return action()

        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(run_in_group)
            try:
                while not wait([running], _POLL_SECONDS).done:
                    report(self._share_done(group))
            finally:
                # Repeated, because an action can start another job after the first has ended.
                while not running.done():
                    self.context.cancelJobGroup(group)
                    wait([running], _POLL_SECONDS)
        with _explained("A Spark job failed", sent_password=self._is_encrypted):
            result = running.result()
        report(1)
        return result

    def _share_done(self, group: str) -> float:
        status = self.context.statusTracker()
        jobs = filter(None, map(status.getJobInfo, status.getJobIdsForGroup(group)))
        stages = [s for job in jobs for s in map(status.getStageInfo, job.stageIds) if s]
        return sum(s.numCompletedTasks for s in stages) / max(sum(s.numTasks for s in stages), 1)


@contextmanager
def open_cluster(master: str | None) -> Iterator[Cluster]:
    """A context that this process already has, as in a notebook, is used and left running."""
    from pyspark import SparkConf, SparkContext

    if (active := SparkContext._active_spark_context) is not None:
        if master not in (None, active.master):
            raise InputError(
                f"This process already uses the Spark master {active.master}.",
                "Stop that context first, or leave out the master.",
            )
        yield Cluster(active)
        return

    with _explained("Cannot start Spark"):
        SparkContext._ensure_initialized()  # Only then does SparkConf know spark-defaults.conf.
        settings = SparkConf().setAppName("sqldi")
        settings.setIfMissing("spark.master", "local[*]").setIfMissing("spark.log.level", "ERROR")
        settings.set("spark.ui.showConsoleProgress", "false")  # It would overwrite ours.
        if master is not None:
            settings.setMaster(master)
        if (settings.get("spark.master") or "").startswith("local"):
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        encryption.encrypt_where_possible(settings)
        context = SparkContext(conf=settings)
    try:
        yield Cluster(context)
    finally:
        context.stop()


@contextmanager
def _explained(what: str, *, sent_password: bool = True) -> Iterator[None]:
    """Spark's errors run to hundreds of lines, of which one says what happened."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JError, PySparkException) as error:
        text = str(error)
        if ours := _OUR_ERROR.search(text):
            kind, message, hint = ours.groups()
            if kind == "ConnectError":
                hint = "Every executor must reach the database at the driver's address for it."
                if not sent_password and "password" in message:
                    hint = encryption.WITHHELD_HINT
            raise (InputError if kind == "InputError" else SqldiError)(message, hint) from None
        causes = _ANY_ERROR.findall(text) or [text.partition("\n")[0]]
        raise ClusterError(
            f"{what}: {causes[-1][:500]}",
            "Check the master's URL, that Java is 17 or later, and that the executors' Python has "
            "this version of sqldi. Spark's own log has the details.",
        ) from None
