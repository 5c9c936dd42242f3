"""Rules that catch what PostgreSQL would silently round or cut off to fit a type.

What PostgreSQL refuses by itself, such as an overflow or a malformed uuid, is left to it.

An extension's type applies its own rules, so `vector` rounds to 4-byte floats. A composite value
must be spelled as PostgreSQL prints it.
"""

import json
import re
from dataclasses import dataclass
from decimal import Context, Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.ingest.cells import by_distinct, matches

_UNROUNDED = Context(prec=10_000)
_QUOTED = r'"((?:[^"\\]|\\.)*)"'


class Rule:
    def exact(self, text: str) -> str | None:
        """Return the value as the type reads it, or None if the type would change it."""
        raise NotImplementedError

    def sure(self, values: pa.Array) -> pa.Array:
        """Mark the values that are right as they are, which spares them the slower `exact`."""
        return values.is_null()

    def __call__(self, values: pa.Array) -> pa.Array:
        unsure = pc.invert(self.sure(values).fill_null(True))
        if not unsure.true_count:
            return values
        settled = by_distinct(
            values.filter(unsure),
            lambda distinct: pa.array(map(self.exact, distinct.to_pylist()), pa.string()),
        )
        return pc.replace_with_mask(values, unsure, settled)


@dataclass(frozen=True)
class Spelled(Rule):
    """Takes only the values that match a pattern."""

    pattern: str

    def exact(self, text: str) -> str | None:
        return text if re.fullmatch(self.pattern, text) else None

    def sure(self, values: pa.Array) -> pa.Array:
        return matches(values, self.pattern)


@dataclass(frozen=True)
class Length(Rule):
    limit: int
    # char(n) pads with spaces, so those at the end mean nothing to it.
    is_padded: bool = False
    in_bytes: bool = False

    def exact(self, text: str) -> str | None:
        text = text.rstrip(" ") if self.is_padded else text
        return text if len(text.encode() if self.in_bytes else text) <= self.limit else None

    def sure(self, values: pa.Array) -> pa.Array:
        return pc.less_equal(pc.binary_length(values), self.limit)


@dataclass(frozen=True)
class Decimals(Rule):
    """Numbers with a fixed number of decimals. Only `money` may need a mark other than a point."""

    decimals: int
    mark: str = "."

    def exact(self, text: str) -> str | None:
        try:
            number = Decimal(text)
            if not number.is_finite():
                return text
            rounded = number.quantize(Decimal(1).scaleb(-self.decimals), context=_UNROUNDED)
        except InvalidOperation:
            return text
        return f"{rounded:f}".replace(".", self.mark) if rounded == number else None

    def sure(self, values: pa.Array) -> pa.Array:
        if self.decimals < 0:
            return super().sure(values)
        has_point = self.decimals and self.mark == "."
        return matches(values, rf"-?\d+(?:\.\d{{1,{self.decimals}}})?" if has_point else r"-?\d+")


@dataclass(frozen=True)
class Floating(Rule):
    """A float holds a number if it gives back all the digits that were written, as for 0.1."""

    kind: type[np.float32] | type[np.float64]

    def exact(self, text: str) -> str | None:
        try:
            number = Decimal(text).normalize(_UNROUNDED)
        except InvalidOperation:
            return text
        if not number.is_finite():
            return text
        with np.errstate(over="ignore"):
            stored = self.kind(float(number))
        to_as_many_digits = f"{float(stored):.{len(number.as_tuple().digits) - 1}e}"
        return text if number in (Decimal(to_as_many_digits), Decimal(str(stored))) else None

    def sure(self, values: pa.Array) -> pa.Array:
        is_short = pc.less_equal(pc.binary_length(values), np.finfo(self.kind).precision)
        if is_short.false_count == 0:
            return is_short
        stored = values.cast(pa.float64()).cast(pa.from_numpy_dtype(self.kind), safe=False)
        return pc.or_(is_short, pc.equal(stored.cast(pa.string()), values))


class InFull(Rule):
    """Writes numbers without an exponent."""

    def exact(self, text: str) -> str | None:
        return f"{Decimal(text):f}"

    def sure(self, values: pa.Array) -> pa.Array:
        return pc.invert(pc.match_substring(values, "e"))


@dataclass(frozen=True)
class Uuid(Rule):
    """Parquet may hold a uuid as 16 plain bytes, which arrive in the spelling of `bytea`."""

    def exact(self, text: str) -> str | None:
        return text.removeprefix("\\x")

    def sure(self, values: pa.Array) -> pa.Array:
        return pc.invert(pc.starts_with(values, "\\x"))


@dataclass(frozen=True)
class Bounds(Rule):
    """A range or a multirange."""

    bound: Rule

    def exact(self, text: str) -> str | None:
        return text if _all_exact(self.bound, text, r'[^][(){},"]+', "empty") else None


@dataclass(frozen=True)
class Elements(Rule):
    """An array, in PostgreSQL's spelling or as a JSON list."""

    element: Rule | None
    holds_json: bool

    def exact(self, text: str) -> str | None:
        if text.startswith("[") and text.endswith("]"):
            try:
                return self._literal(json.loads(text, parse_float=Decimal))
            except (ValueError, RecursionError):
                return None
        body = re.sub(r"^[][\d:-]+=", "", text)  # Bounds may come first, as in [0:1]={a,b}.
        is_exact = self.element is None or _all_exact(self.element, body, r'[^{},"]+', "null")
        return text if is_exact else None

    def _literal(self, items: list[object]) -> str:
        return "{" + ",".join(map(self._item, items)) + "}"

    def _item(self, item: object) -> str:
        if item is None:
            return "NULL"
        if isinstance(item, list) and not self.holds_json:
            return self._literal(item)
        is_plain = isinstance(item, str | Decimal) and not self.holds_json
        written = str(item) if is_plain else json.dumps(item, default=_same_float)
        text = self.element.exact(written) if self.element else written
        if text is None:
            raise ValueError(written)
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _same_float(number: Decimal) -> float:
    if Decimal(repr(float(number))) != number:
        raise ValueError(number)
    return float(number)


def _all_exact(rule: Rule, literal: str, unquoted: str, nothing: str) -> bool:
    for quoted, bare in re.findall(f"(?s){_QUOTED}|({unquoted})", literal):
        part = re.sub(r"(?s)\\(.)", r"\1", quoted or bare.strip())
        if part and bare.strip().lower() != nothing and rule.exact(part) is None:
            return False
    return True


def temporal(type_name: str, precision: int) -> Rule:
    """Dates have been rewritten in the ISO order by now, except inside arrays and ranges."""
    fraction = rf"\.\d{{0,{precision}}}0*"
    if type_name in ("time", "time with time zone", "interval"):
        # Any spelling will do, as long as its fractions are short enough.
        return Spelled(rf"[^.]*(?:{fraction}(?:[^.\d][^.]*)?)*")
    clock = rf"\d\d?:\d\d(?::\d\d(?:{fraction})?)? ?(?i:[ap]m)?"
    if type_name == "date":
        clock = r"00?:00(?::00(?:\.0+)?)?|12:00(?::00(?:\.0+)?)? ?(?i:am)"
    zone = r"(?:Z|UTC|GMT|[-+][\d:]+)?" if type_name == "timestamptz" else ""
    return Spelled(rf"\d{{4,}}-\d\d-\d\d(?:[ T](?:{clock}))? *{zone}|-?(?i:infinity)")
