"""A column of arrays: each distinct label of a cell is a token."""

from collections.abc import Callable
from decimal import Decimal
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from sqldi.errors import InputError
from sqldi.model.columns import ColumnFacts, Family
from sqldi.model.evidence import Evidence
from sqldi.model.kinds.text import TextColumn
from sqldi.model.naming import is_named_as_code
from sqldi.spelling import option


class SetColumn(TextColumn):
    """Its labels are sent and learned as a text's words are."""

    kind = "set"
    token_noun = "labels"

    @classmethod
    def claim(cls, facts: ColumnFacts, evidence: Evidence) -> str | None:
        # Nothing but a name such as tag_ids tells whole numbers from a series of measurements.
        are_codes = evidence.is_whole and is_named_as_code(facts.name.removesuffix("s"))
        are_labels = facts.element_family in (Family.STRING, Family.UUID, Family.LABEL)
        return (
            "array of labels" if evidence.has_short_labels and (are_labels or are_codes) else None
        )

    @classmethod
    def planned(cls, facts: ColumnFacts, find_origin: Callable[[str], Decimal | None]) -> Self:
        if facts.element_family is None:
            raise InputError(
                f'Column "{facts.name}" has the type {facts.type_name}, which cannot be a set.',
                f"Train it with {option('categorical')} or {option('text')}, or train a view that "
                "makes an array of it, as string_to_array does.",
            )
        return cls(facts.name)

    def _unescaped(self, tokens: pa.Array) -> pa.Array:
        return pc.replace_substring(pc.replace_substring(tokens, "~b", " "), "~t", "~")
