"""Showing users' text without the characters that control a terminal or reorder a line."""

import re
import shlex

# C0, DEL, C1, the line separators, and the bidirectional embeddings, overrides and isolates.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

# A quote that follows a letter is an apostrophe, as in a hint's prose.
_QUOTED_SQL = re.compile(
    r"""--[^\n]* | /\*.*?\*/
      | (?<!\w) (?: [Ee]'(?:[^'\\]|\\.|'')*' | (?:[Uu]&)?'(?:[^']|'')*'
                  | (?P<tag>\$(?:[^\W\d]\w*)?\$) .*? (?P=tag) )
      | (?:[Uu]&)?"(?:[^"]|"")*"
    """,
    re.VERBOSE | re.DOTALL,
)


def printable(text: str) -> str:
    """Write each control character as Python would. Line breaks and tabs stay."""
    return _CONTROL.sub(lambda c: c[0] if c[0] in "\n\t" else ascii(c[0])[1:-1], text)


def printable_line(text: str) -> str:
    """Like `printable`, for a name or a value, which must not pass for several lines."""
    return _CONTROL.sub(lambda c: ascii(c[0])[1:-1], text)


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def printable_sql(text: str) -> str:
    """Use SQL's own escapes in strings and names, so that a statement is right when pasted."""
    return printable(_QUOTED_SQL.sub(_with_sql_escapes, text))


def shell_word(text: str) -> str:
    """Quote an argument of a command that is shown for the user to run."""
    if not _CONTROL.search(text):
        return shlex.quote(text)
    plain = text.replace("\\", "\\\\").replace("'", "\\'")
    escaped = _CONTROL.sub(lambda c: "".join(f"\\{byte:03o}" for byte in c[0].encode()), plain)
    return f"$'{escaped}'"


def _with_sql_escapes(found: re.Match[str]) -> str:
    quoted, tag = found[0], found["tag"]
    if tag and printable(quoted) != quoted:
        quoted = "'" + quoted[len(tag) : -len(tag)].replace("'", "''") + "'"
    if quoted[0] in "-/$" or not _CONTROL.search(quoted):
        return quoted
    if quoted[0] in "'\"":
        quoted = ("E" if quoted[0] == "'" else "U&") + quoted.replace("\\", "\\\\")
    escape = "\\u" if quoted[0] in "Ee" else "\\"
    return _CONTROL.sub(lambda c: f"{escape}{ord(c[0]):04x}", quoted)
