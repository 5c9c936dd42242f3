"""A fact about each column of two values, to stand beside its part in their similarity."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqldi.api.reasons import ALL_TOKENS, Wording, percent, short
from sqldi.model.arrays import Doubles
from sqldi.query.deployed import Deployed
from sqldi.query.holdings import Holding, holdings
from sqldi.query.ranking import Known

# The facts of the parts that say nothing about these two values.
COMMON_TO_ALL = "what any two values have in common"
THEMSELVES = "the two values themselves"

_LONGEST_NAME = 28


@dataclass(frozen=True)
class _Side:
    """A column, in the rows of one of the two values."""

    # The value, as in "churn = Yes", and its share of all rows.
    name: str
    weight: float
    holding: Holding

    def share(self, token: str) -> float:
        return self.holding.tokens[token].share if token in self.holding.tokens else 0


def contrasts(
    model: Deployed, a: Known, b: Known, contributions: Mapping[str, float]
) -> dict[str, str]:
    first, second = _sides(model, a, b.vector), _sides(model, b, a.vector)
    wording, facts = Wording(model), {}
    for name in first.keys() & second.keys():
        x, y = first[name], second[name]
        smaller, larger = sorted((x, y), key=lambda side: side.holding.rows)
        is_own = name in (a.column.name, b.column.name)
        if name == a.column.name == b.column.name:
            facts[name] = THEMSELVES
        elif larger.holding.rows == 1 or (is_own and x.holding.value and y.holding.value):
            facts[name] = _beside(wording, x.holding, y.holding)
        elif smaller.holding.rows == 1:
            facts[name] = _within(smaller.holding, larger)
        else:
            facts[name] = _between(x, y, are_alike=contributions.get(name, 0) > 0)
    return facts


def _sides(model: Deployed, value: Known, probe: Doubles) -> dict[str, _Side]:
    (parts,) = holdings(model, value.column, [value.tokens], probe, ALL_TOKENS)
    name = f"{value.column.name} = {short(value.text or '', _LONGEST_NAME)}"
    # The trained share of a value still holds when the table has grown. A key has none.
    own = parts[value.column.name].tokens if value.column.name in parts else {}
    trained = min((own[token].usual for token in value.tokens if token in own), default=None)
    return {
        column: _Side(name, trained or part.rows / max(model.source_rows, 1), part)
        for column, part in parts.items()
    }


def _beside(wording: Wording, a: Holding, b: Holding) -> str:
    if a.value == b.value:
        return f"both {wording.holds(a)}"
    return " and ".join(short(each.value or "empty", _LONGEST_NAME) for each in (a, b))


def _within(row: Holding, group: _Side) -> str:
    """Say how usual a row's value is in a group, and outside it."""
    if not row.tokens:
        return "empty"
    held = max(row.tokens.values(), key=lambda each: abs(each.product))
    inside = group.share(held.token)
    outside = (held.usual - inside * group.weight) / max(1 - group.weight, 1e-9)
    return (
        f"{short(held.token, _LONGEST_NAME)}: {percent(inside)} of {group.name}, "
        f"{percent(min(max(round(outside, 9), 0), 1))} of the rest"
    )


def _between(a: _Side, b: _Side, *, are_alike: bool) -> str:
    """Name the token that two groups share most beyond chance, or in which they differ most."""
    usual = {held.token: held.usual for side in (a, b) for held in side.holding.tokens.values()}

    def strength(token: str) -> tuple[float, float]:
        first, second = a.share(token), b.share(token)
        size = min(first, second) - usual[token] if are_alike else abs(first - second)
        return round(size, 6), first - second

    if not usual:
        return "empty"
    token = max(usual, key=strength)
    return (
        f"{short(token, _LONGEST_NAME)}: {percent(a.share(token))} of {a.name}, "
        f"{percent(b.share(token))} of {b.name}"
    )
