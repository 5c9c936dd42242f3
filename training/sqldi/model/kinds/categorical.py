"""A column of labels: each distinct value is a token."""

from sqldi.model.columns import ColumnFacts, Family
from sqldi.model.evidence import Evidence
from sqldi.model.kinds.base import Column
from sqldi.model.naming import is_named_as_code


class CategoricalColumn(Column):
    kind = "categorical"

    @classmethod
    def claim(cls, facts: ColumnFacts, evidence: Evidence) -> str | None:
        if facts.is_foreign_key:
            return "foreign key"
        if evidence.is_whole and is_named_as_code(facts.name):
            return "code, by its name"
        if evidence.is_spread_like_codes:
            return "code, by its values"
        if evidence.is_flag:
            return "flag"
        is_plain = facts.family in (Family.STRING, Family.UUID, Family.LABEL)
        return "label" if is_plain and not evidence.is_prose else None
