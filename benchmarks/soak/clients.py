"""A client that queries until it is stopped, and checks every answer."""

import heapq
import itertools
import re
from collections import Counter
from dataclasses import dataclass, field
from threading import Event

import psycopg

from benchmarks.server import Database
from benchmarks.soak.versions import CACHE_SIZE, PROBES, ROWS, Scores
from sqldi.pg.session import Connection, fetch_row

_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Check:
    column: str
    # Yields values with their similarity to the column's probe.
    query: str
    rows: int
    # For a top-k query, how many of the best it leaves out.
    skipped: int | None = None

    @property
    def statement(self) -> str:
        deployed = "SELECT deployed_version FROM sqldi.objects"
        return f"SELECT ({deployed}), * FROM ({self.query}) AS scored"

    def wrong_scores(self, answers: list[tuple[str, float | None]], right: dict[str, float]) -> int:
        pairs = [(score, right[value]) for value, score in answers]
        if self.skipped is not None:
            best = heapq.nlargest(self.rows + self.skipped, right.values())[self.skipped :]
            pairs += zip((score for _, score in answers), best, strict=False)
        wrong = sum(found is None or not abs(found - due) <= _TOLERANCE for found, due in pairs)
        return wrong + abs(len(answers) - self.rows)


_BY_ID = f"SELECT id, ai_similarity(id, '{PROBES['id']}') AS score FROM items"
RANKED = Check("id", f"{_BY_ID} ORDER BY score DESC NULLS LAST LIMIT 10", 10, skipped=0)
_CHECKS = (
    RANKED,
    Check("id", _BY_ID, ROWS),
    Check("id", f"{_BY_ID} WHERE id IN ('i2', 'i3')", 2),
    Check("maker", f"SELECT maker, ai_similarity(maker, '{PROBES['maker']}') FROM items", ROWS),
    Check(
        "id",
        f"SELECT neighbor, score FROM sqldi.most_similar('items', 'id', '{PROBES['id']}')",
        10,
        skipped=1,
    ),
    Check("id", f"SELECT 'i2', sqldi.similarity('items', 'id', 'i2', '{PROBES['id']}')", 1),
)

# PgBouncer itself sets the last two for each client.
_SET = """SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val
          AND name NOT IN ('application_name', 'client_encoding')"""

# Each client cycles through these settings.
SETTINGS: tuple[dict[str, str], ...] = (
    {"enable_seqscan": "off"},
    {"parallel_setup_cost": "0", "parallel_tuple_cost": "0", "min_parallel_table_scan_size": "0"},
    {"default_transaction_isolation": "repeatable read"},
)


@dataclass(frozen=True)
class Footprint:
    private_mib: float
    mapped_mib: float


@dataclass
class Client:
    database: Database
    settings: dict[str, str]
    scores: dict[int, Scores]
    counts: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    versions_seen: set[int] = field(default_factory=set)
    footprints: list[Footprint] = field(default_factory=list)

    def run(self, stop: Event) -> None:
        with self.database.connect(self.settings | {"sqldi.cache_size": CACHE_SIZE}) as connection:
            connection.prepare_threshold = 0
            for prepare in itertools.cycle((True, False)):
                for check in _CHECKS:
                    self._ask(connection, check, prepare=prepare)
                if connection.broken:
                    self.counts["lost connections"] += 1
                    return
                self.footprints.append(_footprint(connection))
                if stop.is_set():
                    return

    def run_pooled(self, dsn: str, stop: Event) -> None:
        """Share server connections with the trainer, and check that it leaves no setting there."""
        with psycopg.connect(dsn, autocommit=True) as connection:
            while not stop.is_set():
                for check in _CHECKS:
                    self._ask(connection, check, prepare=False)
                    self.errors.update(
                        f"{name} was left set"
                        for (name,) in connection.execute(_SET, prepare=False)
                    )

    def _ask(self, connection: Connection, check: Check, *, prepare: bool) -> None:
        self.counts["statements"] += 1
        try:
            rows = connection.execute(check.statement, prepare=prepare, binary=True).fetchall()
        except psycopg.Error as error:
            # The docs promise this error, but only to a transaction that keeps its snapshot.
            if error.sqlstate == "40001" and "default_transaction_isolation" in self.settings:
                self.counts["retryable errors"] += 1
            else:
                self.errors[f"{error.sqlstate}: {error.diag.message_primary or error}"] += 1
            return
        if not rows:
            self.counts["wrong scores"] += check.rows
            return
        version = rows[0][0]
        self.versions_seen.add(version)
        self.counts["scores checked"] += len(rows)
        self.counts["wrong scores"] += check.wrong_scores(
            [(value, score) for _, value, score in rows], self.scores[version][check.column]
        )


def _footprint(connection: Connection) -> Footprint:
    status, maps = fetch_row(
        connection, "SELECT pg_read_file('/proc/self/status'), pg_read_file('/proc/self/smaps')"
    )
    (private,) = re.findall(r"RssAnon:\s+(\d+) kB", status)
    mapped = sum(int(part.split("Rss:")[1].split()[0]) for part in maps.split("/dev/shm/")[1:])
    return Footprint(int(private) / 2**10, mapped / 2**10)
