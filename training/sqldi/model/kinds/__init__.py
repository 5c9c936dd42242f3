"""The kinds of column. Each is a subclass of `Column`, in a file of its own.

Code outside this package asks a column, or its class in `KINDS`, and never tests a kind's name.
"""

from sqldi.model.kinds.base import Column
from sqldi.model.kinds.categorical import CategoricalColumn
from sqldi.model.kinds.key import KeyColumn
from sqldi.model.kinds.label_set import SetColumn
from sqldi.model.kinds.numeric import NumericColumn
from sqldi.model.kinds.text import TextColumn

__all__ = ["KINDS", "Column"]

# A column that the user does not name gets the first of these kinds that claims it.
KINDS: dict[str, type[Column]] = {
    column.kind: column
    for column in (KeyColumn, CategoricalColumn, NumericColumn, TextColumn, SetColumn)
}
