"""Following a stored value to the spelling that a refresh has chosen for it."""

import pyarrow.compute as pc
from psycopg import sql

from sqldi.model.arrays import Tokens, as_tokens, find_tokens
from sqldi.store.stored_model import StoredModel

_COMPARED = """
SELECT format(equality, 'was'), format(equality, 'now')
FROM sqldi._owned_columns JOIN sqldi._owned_models USING (object, model_id)
JOIN pg_attribute ON (attrelid, attnum) = (object::oid, column_number),
sqldi._equality(kind, column_type, attcollation, token_version) AS equality, sqldi._kind(kind)
WHERE model_id = %s AND column_name = %s AND equality IS NOT NULL AND (has_labels OR has_elements)
"""
# Several stored tokens are equal if the collation has changed since training.
_PAIRS = sql.SQL("""
SELECT min(was COLLATE "C"), now
FROM unnest({}::text[]) AS was JOIN unnest({}::text[]) AS now ON {} = {} GROUP BY now
""")


def respelled(base: StoredModel, name: str, stored: Tokens, present: Tokens) -> Tokens:
    """Return a column's stored tokens, each as it is spelled among the present ones, if it is."""
    compared = base.connection.execute(_COMPARED, [base.model_id, name]).fetchone()
    if compared is None:
        return stored
    gone = stored.filter(find_tokens(stored, present) < 0).tolist()
    new = present.filter(find_tokens(present, stored) < 0).tolist()
    pairs = base.connection.execute(_PAIRS.format(gone, new, *map(sql.SQL, compared))).fetchall()
    places = pc.index_in(stored, as_tokens([was for was, _ in pairs]))
    return pc.coalesce(as_tokens([now for _, now in pairs]).take(places), stored)
