"""Where gensim cannot be had, as on Python 3.14, training goes without skip-gram and says so."""

import sys

import pytest

from support.cli import assert_refused, run_cli
from support.models import column_of

# None in sys.modules makes a package look absent.
WITHOUT_GENSIM = (
    sys.executable,
    "-c",
    "import sys; sys.modules['gensim'] = None; from sqldi.cli.main import main; main()",
)
STORED_EPOCHS = "SELECT options -> 'epochs' FROM sqldi.models ORDER BY version"


@pytest.fixture
def sqldi(db, dsn):
    db.execute(
        "CREATE TABLE t AS SELECT 'a' || n % 5 a, 'b' || n % 7 b FROM generate_series(1, 99) n"
    )
    return lambda *arguments: run_cli(*arguments, "--dsn", dsn, command=WITHOUT_GENSIM)


def test_the_default_is_no_skip_gram_and_more_is_refused(sqldi, db):
    assert_refused(sqldi("train", "t", "--epochs", 2), "needs gensim", "Leave out --epochs")
    trained = sqldi("train", "t")
    assert trained.returncode == 0, trained.stderr
    assert "without skip-gram" in trained.stderr
    assert column_of(db, STORED_EPOCHS) == [0]


@pytest.mark.skipgram
def test_a_model_that_skip_gram_refined_can_be_refreshed(sqldi, db, dsn):
    assert "without skip-gram" not in run_cli("train", "t", "--dsn", dsn).stderr
    refreshed = sqldi("refresh", "t")
    assert refreshed.returncode == 0, refreshed.stderr
    assert "without skip-gram" not in refreshed.stderr
    assert column_of(db, STORED_EPOCHS) == [2, 2]
