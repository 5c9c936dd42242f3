"""What people write where they have no value."""

import re

NULL_WORDS = ("NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "\\N", "#N/A")

_WORDS = (
    r"n[./ ]{0,2}[adr]\.?|none|nil|null|na[nt]|unk(?:nown|\.)?|missing|blank|empty|undefined"
    r"|suppressed|withheld|redacted|confidential|undisclosed|refused|declined|private|masked"
    r"|unavailable|unspecified|unreported|unrecorded|pending|tb[acd]|error|invalid"
    r"|no (?:data|answer|response|value|record|info(?:rmation)?)|(?:don.?t|do not) know"
    r"|not (?:available|applicable|known|stated|reported|recorded|given|specified|provided|set"
    r"|disclosed|measured|collected|answered|rated)|prefer not to (?:say|answer)"
    r"|k\. ?a\.|unbekannt|inconnu|desconocido|onbekend|n\.v\.t\.?|s/d"
)
_MARKS = "[-*?.:_#\u2013\u2014\u2026]{1,10}"
# Statistical offices write (D) or [x] for a figure that they hold back.
_FOOTNOTE = r"[(\[][a-z]{1,2}[)\]]"
_SHEET_ERRORS = r"#(?:div/0!|value!|ref!|name\?|num!|null!|spill!|calc!|error!|nv|wert!)"
_ZERO_DATE = r"(?:0000[-/.]00[-/.]00|00[-/.]00[-/.]0000)(?:[- T]00[:.]00(?:[:.]00(?:\.0{1,12})?)?)?"
# Among text these may mean something, so they are NULL only in a column of another type.
FILLER = rf"(?i:[(\[]?(?:{_WORDS})[)\]]?|{_MARKS}|{_FOOTNOTE}|{_SHEET_ERRORS}|{_ZERO_DATE})"

# Beside one of these, NA is North America.
WORLD_REGION = (
    r"(?i:emea|apac|apj|latam|amer|anz|mena?|mea|eu|europe|asia(?:.pacific)?|africa|oceania"
    r"|middle east|(?:latin|south) america)"
)


def is_missing(cell: str) -> bool:
    return not cell or cell in NULL_WORDS or re.fullmatch(FILLER, cell) is not None
