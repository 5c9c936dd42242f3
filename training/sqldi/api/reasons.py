"""Putting into plain words what drives a score."""

from collections.abc import Sequence
from functools import partial
from statistics import median

import numpy as np

from sqldi.model.arrays import Doubles
from sqldi.printable import clipped
from sqldi.query.deployed import Deployed, TrainedColumn
from sqldi.query.holdings import Held, Holding, bucket_ranks, holdings, usual_shares
from sqldi.query.ranking import Known

_CLAUSES = 3
_TELLING_TOKENS = 20
ALL_TOKENS = 100_000
_LONGEST_VALUE = 60
# As shares of a column's values: how far out "highest" starts, and how near "similar" is.
_TAIL, _NEAR = 0.25, 0.15
_BEYOND_CHANCE = 1.1
# How many times its usual part makes a column worth naming.
_ODD = 1.5
_DATED = ("date", "timestamp")


def percent(share: float) -> str:
    if 0 < share < 0.00095:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.0095 or 0.995 <= share < 0.9995 else f"{share:.0%}"


class Wording:
    def __init__(self, model: Deployed, most_rows: int | None = None) -> None:
        """With `most_rows`, shares are estimated from about that many rows of each value."""
        self._model, self._ranks = model, bucket_ranks(model)
        self._holdings = partial(holdings, model, most_rows=most_rows)

    def oddities(self, column: TrainedColumn, tokens: Sequence[str]) -> list[str]:
        """Name the columns that set each value further apart than they do others."""
        found = self._holdings(column, [[t] for t in tokens], None, _TELLING_TOKENS)
        usual = usual_shares(self._model, column)
        return [_joined([*map(self._trait, _odd_parts(parts, usual, column))]) for parts in found]

    def likenesses(
        self, column: TrainedColumn, tokens: Sequence[str], probe: Doubles, given: Known | None
    ) -> list[str]:
        """Say what each value shares with `given`, or else what of it speaks for its score."""
        own = None
        if given is not None and given.text is not None:
            (own,) = self._holdings(given.column, [given.tokens], probe, ALL_TOKENS)
        reasons = []
        for parts in self._holdings(column, [[t] for t in tokens], probe, _TELLING_TOKENS):
            speaking = [
                p for p in parts.values() if p.product > 0 and p.tokens and p.column != column.name
            ]
            speaking.sort(key=lambda part: -part.product)
            if own is None:
                clauses = [self._trait(part) for part in speaking]
            else:
                clauses = [self._shared(own[p.column], p) for p in speaking if p.column in own]
            akin = ", ".join(part.column for part in speaking[:_CLAUSES])
            otherwise = f"related values of {akin}" if akin else "nothing in common"
            reasons.append(_joined(clauses) or otherwise)
        return reasons

    def traits(self, value: Known) -> dict[str, str]:
        """Return a fact about each column of one value."""
        (parts,) = self._holdings(value.column, [value.tokens], value.vector, _TELLING_TOKENS)
        return {name: self.holds(part) for name, part in parts.items()}

    def _trait(self, part: Holding) -> str:
        verb = "is" if self._has_one_value(part.column) else "has"
        return f"{part.column} {verb} {self.holds(part)}"

    def _has_one_value(self, name: str) -> bool:
        column = self._model.columns.get(name)
        return column is None or column.kind.has_labels or column.kind.has_buckets

    def holds(self, part: Holding) -> str:
        """Say what the column holds, and how usual that is."""
        if not part.tokens:
            return "empty"
        held = max(part.tokens.values(), key=lambda each: each.product)
        is_whole = self._has_one_value(part.column)
        if part.value is None and held.share < 1:
            return (
                f"{short(held.token)} in {percent(held.share)} of its rows "
                f"({percent(held.usual)} of all)"
            )
        shown = part.value if part.value is not None and is_whole else held.token
        return f"{short(shown)} ({self._rarity(part.column, held, shown)})"

    def _rarity(self, name: str, held: Held, shown: str) -> str:
        if held.token.startswith("outlying range ") and held.token != shown:
            return "far from all other values"
        if not held.usual:
            return "new since training"
        low, high = self._ranks.get((name, held.token), (0, 1))
        type_name = self._model.columns[name].type_name if name in self._model.columns else ""
        ends = ("earliest", "latest") if type_name.startswith(_DATED) else ("lowest", "highest")
        if not type_name.startswith("time ") and min(high, 1 - low) <= _TAIL:
            return f"among the {ends[high > _TAIL]} {percent(max(min(high, 1 - low), 0.001))}"
        within = "" if held.token == shown else f"{short(held.token)}: "
        return f"{within}{percent(held.usual)} of rows"

    def _shared(self, own: Holding, other: Holding) -> str:
        """Return "" where the two have nothing to show for their likeness."""
        name = other.column
        if own.value is not None and own.value == other.value:
            return f"same {name} ({short(own.value)})"
        if own.value is not None and other.value is not None and self._are_near(own, other):
            return f"similar {name} ({short(own.value)} and {short(other.value)})"
        common = [
            held
            for held in sorted(other.tokens.values(), key=lambda each: -each.product)
            if held.token in own.tokens
            and min(held.share, own.tokens[held.token].share) > _BEYOND_CHANCE * held.usual
        ]
        if not common:
            return ""
        shares = own.tokens[common[0].token].share, common[0].share
        if shares == (1, 1):
            listed = ", ".join(
                short(held.token, 24) for held in common[:_CLAUSES] if held.share == 1
            )
            return f"{name} has {listed} in both"
        first, second = map(percent, shares)
        if shares[0] == 1:
            spread = f" in {second} of its rows"
        elif shares[1] == 1:
            spread = f", as in {first} of the other's rows"
        else:
            spread = f" in {first} and {second} of their rows"
        verb = "is" if self._has_one_value(name) else "has"
        return f"{name} {verb} {short(common[0].token)}{spread} ({percent(common[0].usual)} of all)"

    def _are_near(self, a: Holding, b: Holding) -> bool:
        places = [
            [
                np.mean(self._ranks[key])
                for token in each.tokens
                if (key := (a.column, token)) in self._ranks
            ]
            for each in (a, b)
        ]
        return all(places) and bool(abs(places[0][0] - places[1][0]) <= _NEAR)


def _odd_parts(
    parts: dict[str, Holding], usual: dict[str, float], own: TrainedColumn
) -> list[Holding]:
    """The row's middling column sets the scale, so that one extreme cell hides no other."""
    filled = [part for part in parts.values() if part.tokens and usual.get(part.column, 0) > 0]
    if not (filled := [part for part in filled if part.column != own.name] or filled):
        return []
    scale = max(median(part.product / usual[part.column] for part in filled), 0)
    filled.sort(key=lambda part: scale * usual[part.column] - part.product)
    return [filled[0], *(p for p in filled[1:] if p.product > _ODD * scale * usual[p.column])]


def _joined(clauses: Sequence[str]) -> str:
    return "; ".join([clause for clause in clauses if clause][:_CLAUSES])


def short(text: str, longest: int = _LONGEST_VALUE) -> str:
    return clipped(text, longest)
