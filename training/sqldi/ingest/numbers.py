"""Numbers as people write them."""

import pyarrow as pa
import pyarrow.compute as pc

from sqldi.ingest.cells import any_match, matches, replaced

_CURRENCY = "[$€£¥₹]"
_INFINITY = "[-+]?(?i:inf|infinity)"
_PLAIN = r"-?(?:0|[1-9]\d{0,17})(?:\.\d{1,100})?"
# These mark digits as a code: a leading zero, a telephone number's plus, or more digits than bigint
# is sure to hold.
_CODE = r"^0\d|^\+\d{8,}$|^\d{19,}$"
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
        self.currencies: set[str] = set()
        # The first value, such as (212), that could also be a code or a telephone number, and the
        # number that it was read as.
        self.unusual: tuple[str, str] | None = None
        # Exponents without a sign or a fraction, as in 12E3, may be parts of codes.
        self._has_bare_exponents = False
        self._has_marks = False
        point, self._group = (r"\.", ",") if mark == "." else (",", r"\.")
        groups = [rf"[1-9]\d{{0,2}}(?:{g}\d{{3}})+" for g in (self._group, " ", "['\u2019]")]
        indian = (
            rf"[1-9]\d?(?:{self._group}\d\d)+{self._group}\d{{3}}" if mark == "." else groups[0]
        )
        whole = "|".join([r"\d+", *groups, indian])
        digits = rf"(?:(?:{whole})(?:{point}\d+)?|{point}\d+)"
        self._pattern = rf"[-+]?{digits}(?:[eE][-+]?\d{{1,3}})?|{_INFINITY}"

    def fits(self, values: pa.Array) -> pa.Array:
        fitting = matches(values, _PLAIN if self.mark == "." else r"-?(?:0|[1-9]\d{0,17})")
        if fitting.false_count == 0:
            self._observe(values)
            return fitting
        self.is_plain = False
        bare = _undecorated(values)
        fitting = pc.and_(matches(bare, self._pattern), pc.less(pc.binary_length(bare), 1000))
        if fitting.false_count:
            return fitting
        symbols = pc.extract_regex(values, f"(?P<symbol>{_CURRENCY})").drop_null().field(0)
        self.currencies.update(symbols.unique().to_pylist())
        if len(self.currencies) > 1:
            return pc.invert(pc.match_substring(values, max(self.currencies)))
        self.has_codes |= any_match(bare, _CODE)
        self._has_bare_exponents |= any_match(bare, r"^\d+[eE]\d+$")
        numbers = self._ungrouped(bare)
        self._observe(numbers)
        index = pc.index(pc.match_substring_regex(values, r"[-)]$|^\d+( \d+)+$"), True).as_py()
        if index >= 0 and self.unusual is None:
            self.unusual = (values[index].as_py(), numbers[index].as_py())
        return fitting

    @property
    def is_code(self) -> bool:
        return self.has_codes or (self._has_bare_exponents and not self._has_marks)

    @property
    def sql_type(self) -> str:
        largest = max(-self.low, self.high)
        if self.has_fraction or largest >= 2**63:
            return "numeric"
        return "integer" if largest < 2**31 else "bigint"

    def convert(self, values: pa.Array, sql_type: str) -> pa.Array:
        if not self.is_plain:
            values = self._ungrouped(_undecorated(values))
        if self.has_point_zero and sql_type in ("integer", "bigint"):
            values = replaced(replaced(values, r"^([-+]?)\.", r"\10."), r"\.0$", "")
        return values

    def _observe(self, numbers: pa.Array) -> None:
        if any_match(numbers, r"[^-+\d]"):
            self._has_marks |= any_match(numbers, r"\.")
            # pandas writes whole numbers as 12.0 where their column has a gap.
            self.has_point_zero = True
            self.has_fraction = self.has_fraction or any_match(
                numbers, r"\.(?:[1-9]|\d\d)|[a-zA-Z]"
            )
        extremes = pc.min_max(numbers.cast(pa.float64())).as_py()
        self.low, self.high = min(self.low, extremes["min"]), max(self.high, extremes["max"])

    def _ungrouped(self, values: pa.Array) -> pa.Array:
        return pc.replace_substring(replaced(values, f"[{self._group} '\u2019]", ""), ",", ".")


def _undecorated(values: pa.Array) -> pa.Array:
    """Drop currency signs, and put the minus in front."""
    if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        values = replaced(values, "[\u00a0\u202f\u2009]", " ")
        for code, plain in _TYPED_FORMS.items():
            values = pc.replace_substring(values, chr(code), plain)
    if any_match(values, _CURRENCY):
        values = replaced(values, rf"^([-+(]?){_CURRENCY} ?| ?{_CURRENCY}(\)?)$", r"\1\2")
    if any_match(values, "[-)]$"):
        values = replaced(values, r"^\(([\d.,].*)\)$|^([\d.,].*)-$", r"-\1\2")
    return values
