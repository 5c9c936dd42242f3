"""The column that names a row or an entity."""

import pyarrow as pa

from sqldi.model.kinds.base import Column


class KeyColumn(Column):
    """It claims no column, because choosing.py picks the one key among all of them."""

    kind = "key"
    is_key = True
    # Keys seldom repeat, so a dictionary would save nothing.
    sent_as = pa.large_string()
