"""The recipe that flags odd rows on insert works as written, in both editions."""

import pytest

from support.models import train_quickly, value_of
from support.pages import code_blocks
from support.servers import REPOSITORY
from support.training import CREATE_PURCHASES

PORTABLE_CALL = "sqldi.commonality('payments', to_jsonb(NEW))"


@pytest.mark.parametrize("call", [PORTABLE_CALL, "ai_commonality(NEW)"])
def test_the_trigger_flags_odd_rows(edition, edition_db, edition_dsn, call):
    if edition == "portable" and call != PORTABLE_CALL:
        pytest.skip("only the native edition has the ai_ functions")
    db = edition_db
    db.execute(f"{CREATE_PURCHASES}; ALTER TABLE purchases RENAME TO payments")
    train_quickly(edition_dsn, "payments")
    blocks = code_blocks(REPOSITORY / "docs" / "recipes.md", "sql")
    (recipe,) = (block for block in blocks if PORTABLE_CALL in block)
    db.execute(recipe.replace(PORTABLE_CALL, call))

    def is_odd(*row):
        insert = "INSERT INTO payments VALUES ('new', %s, %s, %s, %s) RETURNING is_odd"
        return value_of(db, insert, row)

    assert is_odd("v1", "fuel", "depot", 52) is False
    assert is_odd("v1", "food", "depot", 52) is True
    assert is_odd("v1", "toys", "depot", 52) is True
    assert is_odd(None, None, None, None) is None
