"""A small file that unpacks to much text loads in little memory."""

import gzip
import os
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

ROWS, NOTE = 1500, "x" * 200_000
# The cap counts from what the libraries take. All notes together are 300 MB.
CAPPED_LOAD = """
import resource, sys
import pandas as pd
from sqldi.ingest import frames, workbook
from sqldi.ingest.loading import load

used = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmData" in line)
resource.setrlimit(resource.RLIMIT_DATA, (used * 1024 + 250 * 2**20,) * 2)
dsn, source, table, rows = sys.argv[1:]
if source == "frame":
    source = pd.DataFrame({"note": ["x" * 200_000] * int(rows)}, dtype=object)
print(load(dsn, source, table).rows)
"""


def notes(first=NOTE):
    places = pa.array(np.minimum(np.arange(ROWS), 1), pa.int32())
    return pa.table({"note": pa.DictionaryArray.from_arrays(places, [first + "y", NOTE])})


def write_parquet(path):
    parquet.write_table(notes(), path, store_schema=False)


def write_parquet_that_starts_small(path):
    parquet.write_table(notes(first=""), path)


def write_gzip(path):
    member = gzip.compress(f"{NOTE}\n".encode())
    path.write_bytes(gzip.compress(b"note\n") + member * ROWS)


def write_workbook(path):
    with xlsxwriter.Workbook(path.with_name("short")) as book:
        book.add_worksheet().write_column(0, 0, ["note", *(f"@{n}" for n in range(ROWS))])
    with (
        zipfile.ZipFile(path.with_name("short")) as short,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as long,
    ):
        for name in short.namelist():
            with long.open(name, "w") as part:
                first, *others = short.read(name).split(b"@")
                part.write(first)
                for other in others:
                    part.write(NOTE.encode() + other)


@pytest.mark.parametrize(
    "write", [write_parquet, write_parquet_that_starts_small, write_gzip, write_workbook, None]
)
def test_a_load_stays_under_a_memory_cap(dsn, db, tmp_path, write):
    path, table = tmp_path / "data", write.__name__ if write else "frame"
    if write:
        write(path)
    command = [sys.executable, "-c", CAPPED_LOAD, dsn, path if write else "frame", table, str(ROWS)]
    # Arrow's own allocator reserves a gigabyte that it does not use.
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert done.stdout.strip() == str(ROWS), done.stderr
    whole = f"SELECT count(*) FROM {table} WHERE octet_length(note) >= {len(NOTE)}"
    assert db.execute(whole).fetchone()[0] >= ROWS - 1
