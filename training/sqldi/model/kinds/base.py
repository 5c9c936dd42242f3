"""What training asks of a column. The defaults are those of a column of labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from sqldi.errors import InputError
from sqldi.model.arrays import Doubles, Integers, TokenMatrix, Vectors, find_tokens
from sqldi.model.columns import ColumnFacts, Scale
from sqldi.model.counts import ColumnCounts, Counted, TokenCounts
from sqldi.model.estimates import TokenEstimate
from sqldi.model.evidence import Evidence

# The place of a cell that has no token.
ABSENT = -1
# The latest definition of tokens, as in sqldi._token_version.
TOKEN_VERSION = 2


@dataclass(frozen=True)
class Column:
    """A trained column. The server sends its cells as sql/catalog/cells.sql says for its kind."""

    kind: ClassVar[str]
    sent_as: ClassVar[pa.DataType] = pa.dictionary(pa.int32(), pa.large_string())
    # A key's tokens add nothing to their rows, and are never all in memory.
    is_key: ClassVar[bool] = False
    # Whether each value is a token of its own, so that an index on the column finds its rows.
    has_labels: ClassVar[bool] = True
    # Whether its tokens are a few ranges of values, in order. All of those are always learned.
    has_buckets: ClassVar[bool] = False
    # Whether a cell's tokens share the weight of one, and so are not simply summed.
    has_shares: ClassVar[bool] = False
    # The factor on how far a token that training never saw outweighs a usual row.
    novel_oddness: ClassVar[float] = 1.0
    # What a message calls its tokens.
    token_noun: ClassVar[str] = "values"

    name: str
    # Where cells are sent as positions: what those measure, and what was subtracted from them.
    scale: Scale = Scale.NUMBER
    origin: Decimal | None = None
    # The values that count as NULL, in the form in which a cell is read.
    null_positions: tuple[float, ...] = ()
    null_tokens: tuple[str, ...] = ()
    # A refresh keeps the definition that its model was trained with.
    token_version: int = TOKEN_VERSION
    # The factor on its share of a row's squared length.
    weight: float = 1.0
    # The number of buckets that the user has asked for.
    resolution: int | None = None
    # For a column of a related table, a number that those share which lie on the same children.
    branch: int | None = None

    @classmethod
    def claim(cls, facts: ColumnFacts, evidence: Evidence) -> str | None:
        """Give the reason why such a column should get this kind by default, if there is one."""
        return None

    @classmethod
    def planned(cls, facts: ColumnFacts, find_origin: Callable[[str], Decimal | None]) -> Self:
        """Make the column, or refuse a type that this kind cannot train."""
        return cls(facts.name)

    @property
    def is_related(self) -> bool:
        """Such columns come last, and a new row has none of them."""
        return self.branch is not None

    @property
    def is_predictable(self) -> bool:
        return not self.is_key and (self.has_labels or self.has_buckets)

    def reading_fields(self) -> dict[str, Any]:
        """Return what the server needs to read a cell, named as in the catalog."""
        return {
            "name": self.name,
            "kind": self.kind,
            "token_version": self.token_version,
            "origin": None if self.origin is None else str(self.origin),
            "null_positions": self.null_positions or None,
            "null_tokens": self.null_tokens or None,
        }

    def cells(self, sent: pa.Array) -> pa.Array:
        """Return a value for each row, or a list of values where a cell has several tokens."""
        return sent

    def new_counts(self, earlier: Counted | None) -> ColumnCounts:
        """`earlier` is what `kept_counts` gave, if this is a refresh."""
        return TokenCounts()

    def places(self, values: pa.Array, counted: Counted) -> Integers:
        """Return the place of each value's token among the counted ones, or ABSENT for NULL."""
        encoded = values.dictionary_encode()
        places = find_tokens(encoded.dictionary, counted.tokens)
        if places.min(initial=0) < 0:
            raise InputError(
                f'Column "{self.name}" had other values when it was read a second time.',
                "Store the view's rows in a table or a materialized view, and train that.",
            )
        found: Integers = np.append(places, ABSENT)[encoded.indices.fill_null(-1).to_numpy()]
        return found

    def further_places(self, values: pa.Array, counted: Counted) -> list[Integers]:
        """Return the same for each further token that a single value may have."""
        return []

    def weighed(self, cells: TokenMatrix) -> TokenMatrix:
        """Return what each token of a list counts for, given a 1 for each."""
        return cells

    def smooth(self, vectors: Vectors, counted: Counted) -> None:
        """Make the working vectors of tokens alike that are known to be near. In place."""

    def oddness(self, counted: Counted) -> Doubles | None:
        """Return how odd each token is by its value alone, in lengths of a long row's vector."""
        return None

    def own_shares(self, rows: Integers, concentration: float) -> Doubles:
        """Return how much of its own working vector each token's stored vector keeps.

        That vector is in every one of the token's rows while the rest of them averages out, so all
        of it would drown what the rows say. A token keeps more if it has few rows, or if its
        column has few values.
        """
        shares: Doubles = np.minimum(0.25 + 2.25 / (rows + 2) + 10 * concentration, 1)
        return shares

    def stored_fields(self, counted: Counted) -> dict[str, Any]:
        """Return what the catalog needs, beyond those for reading, to tokenize a value."""
        return {}

    def kept_counts(self, stored: Mapping[str, Any]) -> Counted | None:
        """Read back those fields, if a refresh must keep to the same tokens."""
        return None

    def moved_to(self, origin: Decimal, kept: Counted | None) -> tuple[Self, Counted | None]:
        """Return the column and its kept tokens under another origin. Only for one that has any."""
        raise NotImplementedError

    def estimate(self, sample: Sequence[pa.Array], share: float) -> TokenEstimate:
        """Estimate the table's tokens from the cells of a share of its rows.

        A column of labels is not asked, because its tokens are its distinct values.
        """
        raise NotImplementedError
