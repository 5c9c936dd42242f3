import pytest

from support.training import CREATE_PURCHASES


@pytest.fixture
def purchases(db):
    db.execute(CREATE_PURCHASES)
