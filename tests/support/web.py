"""The real `sqldi ui`, and a client that has its token."""

import re
import signal
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx

from support.cli import SQLDI, cli_environment


class Site(httpx.Client):
    def __init__(self, address):
        self.address = address
        self.root, self.token = re.fullmatch(
            r"(http://127.0.0.1:\d+)/\?token=(\S+)", address
        ).groups()
        super().__init__(
            base_url=f"{self.root}/api/",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=120,
            trust_env=False,
        )

    def read(self, path, **params):
        return body_of(self.get(path, params=params))

    def select(self, sql, **more):
        return self.post("sql", json={"sql": sql, **more})

    def follow(self, started, until=lambda task: task["state"] != "running"):
        deadline = time.monotonic() + 120
        while not until(task := self.read(f"tasks/{body_of(started)['id']}")):
            assert time.monotonic() < deadline, task
            time.sleep(0.05)
        return task

    def finish(self, path, **body):
        """Start a task, and return its result."""
        return self.read(f"tasks/{self.follow(self.post(path, json=body))['id']}/result")


@contextmanager
def serving(dsn, command=SQLDI, env=None):
    arguments = [*command, "ui", "--no-browser", "--port", "0", "--dsn", dsn]
    with subprocess.Popen(
        arguments, env=cli_environment(env), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            with Site(process.stdout.readline().strip()) as site:
                site.process = process
                yield site
        finally:
            process.send_signal(signal.SIGINT)


def path_of(table, rest):
    return f"objects/{quote(table, safe='')}/{rest}"


def body_of(response):
    assert response.is_success, response.text
    return response.json()


def refusal_of(response, status=400):
    """The message and the hint, as one text."""
    assert response.status_code == status, response.text
    assert [name for name, text in response.json().items() if text] == ["message", "hint"]
    return f"{response.json()['message']} {response.json()['hint']}"


def cells_of(answer, name):
    return [row[answer["columns"].index(name)] for row in answer["rows"]]
