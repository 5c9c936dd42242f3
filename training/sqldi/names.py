"""Columns' names: making one that needs no quoting, and finding one as a user spells it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from sqldi.errors import InputError

MAX_NAME_BYTES = 63
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_SPELLED = str.maketrans(
    {"%": " percent ", "#": " number ", "'": "", "\u2019": "", "ß": "ss", "ø": "o", "Ø": "O"}
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def plain_name(text: str, reserved: Collection[str], prefix: str) -> str:
    """Return lower-case words joined by underscores, or "" if the text has no word."""
    decomposed = unicodedata.normalize("NFKD", text.translate(_SPELLED))
    unaccented = unicodedata.normalize(
        "NFC", re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", decomposed)
    )
    spaced = _WORD_START.sub(" ", unaccented).lower()
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in spaced).split()
    name = "_".join(words)
    if name[:1].isdigit():
        name = f"{prefix}_{name}"
    return _fitted(name, "_" if name in reserved or name in _SYSTEM_COLUMNS else "")


def column_names(headers: Sequence[str], reserved: Collection[str]) -> list[str]:
    wanted = [
        plain_name(header, reserved, "column") or f"column_{position}"
        for position, header in enumerate(headers, 1)
    ]
    return numbered_apart(wanted)


def kept_names(headers: Sequence[str]) -> list[str]:
    """Change only what PostgreSQL would refuse or cut off."""
    wanted = [header.replace("\0", "") or f"column_{n}" for n, header in enumerate(headers, 1)]
    return numbered_apart([_fitted(name, "_" * (name in _SYSTEM_COLUMNS)) for name in wanted])


def numbered_apart(wanted: Sequence[str]) -> list[str]:
    names: list[str] = []
    taken = set(wanted)
    for base in wanted:
        name, copy = base, 1
        if base in names:
            while name in taken:
                copy += 1
                name = _fitted(base.rstrip("_"), f"_{copy}")
            taken.add(name)
        names.append(name)
    return names


@lru_cache(4096)
def letters(name: str) -> str:
    """What is left of a name without its case, accents, blanks and punctuation."""
    return plain_name(name, (), "column").replace("_", "")


def find_column(given: object, names: Collection[str]) -> str | None:
    """Find a column by its name, in any letter case, or by the header that it was loaded from."""
    if not isinstance(given, str):
        return None
    if given in names:
        return given
    spellings: list[Callable[[str], str]] = [str.lower, lambda n: plain_name(n, (), ""), letters]
    for spell in spellings:
        wanted = spell(given)
        found = [name for name in names if wanted and spell(name) == wanted]
        if len(found) > 1:
            listed = " or ".join(f'"{name}"' for name in found)
            raise InputError(f'"{given}" could be the column {listed}.', "Write it exactly.")
        if found:
            return found[0]
    return None


def _fitted(name: str, suffix: str) -> str:
    return name.encode()[: MAX_NAME_BYTES - len(suffix)].decode(errors="ignore") + suffix
