"""These tests run on separate executor processes, in a cluster that Spark sets up on loopback."""

import os

import pytest

from sqldi.engines.spark.cluster import open_cluster
from support.spark import LOOPBACK, MASTER


@pytest.fixture(scope="module")
def cluster():
    """Runs in this process find its context, and so need not each start one."""
    os.environ.update(LOOPBACK)
    with open_cluster(MASTER) as running:
        yield running
