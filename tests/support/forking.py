"""Running `python -m sqldi` in a fork of a process that has the large libraries loaded.

Importing those takes longer than most commands. sqldi's own modules are loaded anew each time.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

_LIBRARIES = (
    "gensim.models",
    "pandas",
    "psycopg",
    "pyarrow.compute",
    "pyarrow.csv",
    "scipy.optimize",
    "scipy.sparse",
    "sklearn.linear_model",
    "sklearn.metrics",
)
_STREAMS = {"stdin": os.O_RDONLY, "stdout": os.O_WRONLY, "stderr": os.O_WRONLY}

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([*_LIBRARIES])


def run_forked(arguments, environment, timeout):
    with tempfile.TemporaryDirectory() as name:
        files = {stream: Path(name, stream) for stream in _STREAMS}
        for file in files.values():
            file.touch()
        child = _context.Process(target=_run, args=(arguments, environment, files))
        child.start()
        child.join(timeout)
        if child.exitcode is None:
            child.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        output = [files[stream].read_text() for stream in ("stdout", "stderr")]
    return subprocess.CompletedProcess(arguments, child.exitcode, *output)


def _run(arguments, environment, files):
    for number, (stream, mode) in enumerate(_STREAMS.items()):
        os.dup2(os.open(files[stream], mode), number)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv[1:] = arguments
    runpy.run_module("sqldi", run_name="__main__", alter_sys=True)
