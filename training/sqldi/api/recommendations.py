"""Recommending the values of one column to those of another, or to a basket."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqldi.api.questions import condition_of, deployed_model
from sqldi.api.session import Session
from sqldi.api.values import Params, Table, whole_number
from sqldi.errors import InputError
from sqldi.query import recommendations
from sqldi.query.deployed import Deployed, TrainedColumn

_FIELDS = ("item", "score", "because")


@dataclass(frozen=True)
class Offer:
    """The items that may be recommended. `offer_of` makes it."""

    model: Deployed
    among: TrainedColumn
    allowed: list[str] | None

    def recommend(self, values: Sequence[str], column: str | None, k: int) -> Table:
        """`place` is that of the value that a row is for, from 0."""
        holders, k = self.model.any_column(column), whole_number("k", k, least=0)
        found = recommendations.for_holders(
            self.model, holders, values, self.among, k, self.allowed
        )
        return Table.of_rows(("place", *_FIELDS), found)

    def recommend_for(self, items: Sequence[str], k: int) -> Table:
        k = whole_number("k", k, least=0)
        found = recommendations.for_basket(self.model, items, self.among, k, self.allowed)
        return Table.of_rows(_FIELDS, found)


@contextmanager
def offer_of(
    session: Session,
    table: str,
    among: str,
    only: Sequence[str] | None = None,
    where: str | None = None,
    params: Params = None,
) -> Iterator[Offer]:
    """Yield those values of `among` that are in `only`, and have a row that passes `where`."""
    with deployed_model(session, table) as model:
        column, condition = (
            model.any_column(among),
            condition_of(model.connection, model.relation, where, params),
        )
        if condition is not None and column.name not in model.columns:
            raise InputError(
                f'"{column.name}" is a column of a related table, so a condition on the rows of '
                f"{model.relation.name} cannot choose among its values.",
                "List the items that may be offered in only=.",
            )
        yield Offer(model, column, recommendations.allowed_tokens(model, column, only, condition))
