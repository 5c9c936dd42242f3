"""Numbers as people write them."""

import pyarrow as pa
import pyarrow.compute as pc

from sqldi.ingest.cells import any_match, matches, replaced

_CURRENCY = "[$€£¥₹]"
_PERCENT = "[%\uff05]"
# Credit and debit, in English or as Haben and Soll.
_SIDE = r"(?i)^(?:(cr|dr|db)\.? ?([^a-z]+)|([^a-z]+?) ?(cr|dr|db)\.?|([^a-z]+,\d\d) ?([hs]))$"
_INFINITY = "[-+]?(?i:inf|infinity)"
_PLAIN = r"-?(?:0|[1-9]\d{0,17})(?:\.\d{1,100})?"
# These mark digits as a code: a leading zero, a telephone number's plus, or more digits than bigint
# is sure to hold.
_CODE = r"^0\d|^\+[1-9]\d{7,}$|^\d{19,}$"
_KEPT_SPELLINGS = 5000
_TYPED_FORMS = {0x2212: "-", 0xFF0E: ".", 0xFF0D: "-"} | {0xFF10 + d: str(d) for d in range(10)}


class NumberReading:
    """Tries a column's values as numbers with one decimal mark, and notes which type they need."""

    def __init__(self, mark: str) -> None:
        self.mark = mark
        self.is_plain = mark == "."
        self.has_fraction = False
        self.has_codes = False
        self.has_point_zero = False
        self.low, self.high = float("inf"), float("-inf")
        # The currency or percent signs, of which a column may have one.
        self.symbols: set[str] = set()
        # The first value, such as (212), that could also be a code or a telephone number.
        self.unusual: str | None = None
        # Exponents without a sign or a fraction, as in 12E3, may be parts of codes.
        self._has_bare_exponents = False
        self._has_marks = False
        # A sign before the zeros, as in -0041.25, shows that they only fill a width.
        self._is_padded = False
        self._has_percent: bool | None = None
        # "+" for a credit, "-" for a debit, and "" for an amount that says neither.
        self._sides: set[str] = set()
        self._spellings = pa.array([], pa.string())
        self._has_trailing_zeros = False
        self._scales: set[int] = set()
        point, self._group = (r"\.", ",") if mark == "." else (",", r"\.")
        groups = [rf"[1-9]\d{{0,2}}(?:{g}\d{{3}})+" for g in (self._group, " ", "['\u2019]")]
        indian = (
            rf"[1-9]\d?(?:{self._group}\d\d)+{self._group}\d{{3}}" if mark == "." else groups[0]
        )
        whole = "|".join([r"\d+", *groups, indian])
        ended = r"\d+\." if mark == "." else r"0\d+,"  # As Db2 writes a whole DECIMAL.
        digits = rf"(?:(?:{whole})(?:{point}\d+)?|{point}\d+|{ended})"
        self._pattern = rf"[-+]?{digits}(?:[eE][-+]?\d{{1,3}})?|{_INFINITY}"

    def fits(self, values: pa.Array) -> pa.Array:
        fitting = matches(values, _PLAIN if self.mark == "." else r"-?(?:0|[1-9]\d{0,17})")
        if fitting.false_count == 0 and not self._has_percent and self._sides <= {""}:
            if any_match(values, "[1-9]"):
                self._has_percent, self._sides = False, {""}
            self._observe(values)
            return fitting
        self.is_plain = False
        sideless, sides = _split_sides(values)
        bare = _undecorated(sideless)
        fitting = pc.and_(matches(bare, self._pattern), pc.less(pc.binary_length(bare), 1000))
        if fitting.false_count or (fitting := self._agree(values, bare, sides)).false_count:
            return fitting
        self.has_codes |= any_match(bare, _CODE)
        self._is_padded |= any_match(bare, r"^[-+]0\d")
        self._has_bare_exponents |= any_match(bare, r"^\d+[eE]\d+$")
        numbers = self._ungrouped(bare)
        self._observe(numbers)
        is_unusual = pc.match_substring_regex(values, r"[-)]$|^\d+( \d+)+$")
        if self.unusual is None and is_unusual.true_count:
            self.unusual = values.filter(is_unusual)[0].as_py()
        return fitting

    def _agree(self, values: pa.Array, bare: pa.Array, sides: pa.Array) -> pa.Array:
        """Mark the values that are in the same unit as the others. Zero is in any."""
        symbols = pc.extract_regex(values, f"(?P<symbol>{_CURRENCY}|{_PERCENT})").drop_null()
        self.symbols.update(symbols.field(0).unique().to_pylist())
        if len(self.symbols) > 1:
            return pc.invert(pc.match_substring(values, max(self.symbols)))
        is_zero = pc.invert(pc.match_substring_regex(bare, "[1-9]"))
        has_percent = pc.match_substring_regex(values, _PERCENT)
        if self._has_percent is None and is_zero.false_count:
            self._has_percent = has_percent.filter(pc.invert(is_zero))[0].as_py()
        agreeing = pc.equal(has_percent, bool(self._has_percent))
        self._sides.update(sides.filter(pc.invert(is_zero)).unique().to_pylist())
        if len(self._sides) == 3:
            agreeing = pc.and_(agreeing, pc.equal(sides, "-"))
        has_two_signs = pc.and_(pc.not_equal(sides, ""), pc.match_substring_regex(bare, "^[-+]"))
        return pc.and_not(pc.or_(agreeing, is_zero), has_two_signs)

    @property
    def negative_side(self) -> str | None:
        """Beside amounts that name no side, as on a card's statement, it is the credits."""
        return "credit" if self._sides == {"", "+"} else "debit" if self._sides - {""} else None

    @property
    def is_code(self) -> bool:
        is_padded = self._is_padded and self._has_marks
        return (self.has_codes and not is_padded) or (
            self._has_bare_exponents and not self._has_marks
        )

    @property
    def may_spell_twice(self) -> bool:
        return self.has_fraction and self._has_trailing_zeros and len(self._scales) > 1

    def spelled_twice(self) -> tuple[str, str] | None:
        """Return two spellings of one number, such as 3.1 and 3.10, among the first values."""
        seen: dict[str, str] = {}
        for text in self._spellings.to_pylist() if self.may_spell_twice else ():
            shortest = text.rstrip("0").rstrip(".") if "." in text else text
            if seen.setdefault(shortest, text) != text:
                return seen[shortest], text
        return None

    @property
    def sql_type(self) -> str:
        largest = max(-self.low, self.high)
        if self.has_fraction or largest >= 2**63:
            return "numeric"
        return "integer" if largest < 2**31 else "bigint"

    def convert(self, values: pa.Array, sql_type: str) -> pa.Array:
        if not self.is_plain:
            values, sides = _split_sides(values)
            values = self._ungrouped(_undecorated(values))
            if side := self.negative_side:
                is_negative = pc.equal(sides, "+" if side == "credit" else "-")
                values = pc.if_else(is_negative, replaced(values, "^(.)", r"-\1"), values)
        if self.has_point_zero and sql_type in ("integer", "bigint"):
            values = replaced(replaced(values, r"^([-+]?)\.", r"\10."), r"\.0$", "")
        return values

    def _observe(self, numbers: pa.Array) -> None:
        if any_match(numbers, r"[^-+\d]"):
            self._has_marks = self._has_marks or any_match(numbers, r"\.")
            # pandas writes whole numbers as 12.0 where their column has a gap.
            self.has_point_zero = True
            self.has_fraction = self.has_fraction or any_match(
                numbers, r"\.(?:[1-9]|\d\d)|[a-zA-Z]"
            )
        self._observe_spellings(numbers)
        extremes = pc.min_max(numbers.cast(pa.float64())).as_py()
        self.low, self.high = min(self.low, extremes["min"]), max(self.high, extremes["max"])

    def _observe_spellings(self, numbers: pa.Array) -> None:
        if (room := _KEPT_SPELLINGS - len(self._spellings)) > 0:
            short = numbers.filter(pc.less(pc.binary_length(numbers), 12))
            self._spellings = pa.concat_arrays([self._spellings, short[:room]]).unique()
        if self._has_marks and not self.may_spell_twice:
            self._has_trailing_zeros |= any_match(numbers, r"\.\d*0$")
            point = pc.find_substring(numbers, ".")
            scales = pc.if_else(pc.less(point, 0), 0, pc.subtract(pc.binary_length(numbers), point))
            self._scales.update(pc.min_max(scales).as_py().values())
        elif not self._has_marks:
            self._scales.add(0)

    def _ungrouped(self, values: pa.Array) -> pa.Array:
        ungrouped = replaced(values, f"[{self._group} '\u2019]|[.,]$", "")
        return pc.replace_substring(ungrouped, ",", ".")


def _split_sides(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Take Cr and Dr off the amounts, and return them as signs."""
    if not any_match(values, "(?i)cr|d[rb]|[hs]$"):
        return values, pa.repeat("", len(values))
    words = pc.if_else(matches(values, _SIDE), replaced(values, _SIDE, r"\1\4\6"), "")
    sides = replaced(replaced(words, "(?i)^(cr|h)$", "+"), "(?i)^[a-z]+$", "-")
    return replaced(values, _SIDE, r"\2\3\5"), sides


def _undecorated(values: pa.Array) -> pa.Array:
    """Drop currency and percent signs, and put the minus in front."""
    if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        values = replaced(values, "[\u00a0\u202f\u2009]", " ")
        for code, plain in _TYPED_FORMS.items():
            values = pc.replace_substring(values, chr(code), plain)
    if any_match(values, _CURRENCY):
        values = replaced(values, rf"^([-+(]?){_CURRENCY} ?| ?{_CURRENCY}(\)?)$", r"\1\2")
    if any_match(values, _PERCENT):
        values = replaced(values, rf"^([-+]?){_PERCENT} ?| ?{_PERCENT}(\)?)$", r"\1\2")
    if any_match(values, "[-)]$"):
        values = replaced(values, r"^\(([\d.,].*)\)$|^([\d.,].*)-$", r"-\1\2")
    return values
