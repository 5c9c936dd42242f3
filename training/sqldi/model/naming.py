"""What a column's name suggests about its values."""

import re

# The column that a DataFrame's unnamed index becomes.
FRAME_INDEX = "index"

_NAME_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIER_WORDS = {"id", "uuid", "guid", "key", "pk", "no", "nr", "nbr", "num", "number"}
_CODE_WORDS = {"code", "cd", "fk", "ref", "sku", "zip", "type", "status", "category", "phone"}
# These name a code at the end of a name, unless it says that they are counted.
_GROUP_WORDS = {
    *("class", "fp", "tract", "district", "precinct", "ward", "region", "zone", "branch"),
    *("dept", "department", "postal", "sector", "industry", "occupation"),
}
_COUNTING_WORDS = {"n", "num", "number", "count", "total", "per", "in", "by", "of", "size", "pop"}
# Systems of codes, which name one at either end.
_SYSTEMS = {
    *("fips", "geoid", "cbsa", "msa", "zcta", "puma", "plz", "naics", "sic", "nace", "isco"),
    *("mcc", "upc", "ean", "gtin", "isbn", "ndc", "npi", "icd", "cpt", "hcpcs", "drg", "nsn"),
}
_RUN_TOGETHER_ENDINGS = (
    *("code", "userid", "customerid", "productid", "orderid", "itemid"),
    *("fips", "statefp", "countyfp"),
)
_NUMBERING_WORDS = {
    *("version", "ver", "release", "revision", "rev", "build", "firmware", "section", "chapter"),
    *("clause", "paragraph", "article", "wbs", "diagnosis", "diag", "dx", "procedure", "sort"),
}
_COUNTER_WORDS = {"line", "lineno", "linenumber", "seq", "seqno", "sequence", "pos", "position"}
_BIRTH = re.compile("birth|born|(^|_)(dob|bday|geb)(_|$)|geburt|geboorte|naissance|nas?cim")
_DEADLINE = re.compile("matur|expir|deadline|retire|(^|_)(due|end|ends|until|exp|to|thru)(_|$)")


def is_named_as_identifier(name: str) -> bool:
    return _last_word(name) in _IDENTIFIER_WORDS or _last_word(name).endswith("id")


def is_named_as_code(name: str) -> bool:
    words, last = _words(name), _last_word(name)
    if last in _IDENTIFIER_WORDS | _CODE_WORDS or last.endswith(_RUN_TOGETHER_ENDINGS):
        return True
    is_code = last in _GROUP_WORDS | _SYSTEMS or not _SYSTEMS.isdisjoint(words[:1])
    return is_code and _COUNTING_WORDS.isdisjoint(words)


def is_named_as_numbering(name: str) -> bool:
    """In a code, a version or a chapter, 3.10 is not 3.1, and 20-11-45 is no date."""
    words = set(_words(name))
    is_named = is_named_as_code(name) or _last_word(name) in _NUMBERING_WORDS or "code" in words
    return is_named and not words & {"date", "day", "dt", "time"}


def is_named_as_time(name: str) -> bool:
    return _last_word(name) in ("tm", "zeit") or _last_word(name).endswith("time")


def is_named_as_birth(name: str) -> bool:
    return _BIRTH.search("_".join(_words(name))) is not None


def is_named_as_deadline(name: str) -> bool:
    return _DEADLINE.search("_".join(_words(name))) is not None


def is_named_as_counter(name: str) -> bool:
    words = set(_words(name))
    return words == {"id"} or (
        bool(words & _COUNTER_WORDS) and words <= _COUNTER_WORDS | _IDENTIFIER_WORDS - {"id"}
    )


def names_another_thing(name: str, table: str) -> bool:
    """In a table of orders, product_id does and order_id does not."""
    *thing, last = _words(name) or [""]
    return last == "id" and bool(thing) and thing[-1] not in table.lower()


def _words(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORDS.findall(name)]


def _last_word(name: str) -> str:
    word = "".join(_words(name)[-1:])
    # Common names of quantities that only happen to end in "id".
    return "" if word.endswith(("paid", "bid", "acid", "valid")) else word
