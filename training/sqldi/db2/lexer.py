"""Splits a script into statements and tokens, without losing a character."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

from sqlglot import Tokenizer, TokenType
from sqlglot.errors import TokenError

from sqldi.db2.statement import Statement, Token, TokenKind, refusal
from sqldi.errors import InputError

_LINE_BREAK = re.compile(r"\r\n?|\n")

_KINDS = {
    TokenType.VAR: TokenKind.WORD,
    TokenType.IDENTIFIER: TokenKind.QUOTED_NAME,
    TokenType.STRING: TokenKind.STRING,
    TokenType.NATIONAL_STRING: TokenKind.STRING,
    TokenType.NUMBER: TokenKind.NUMBER,
}
# Curly quotes and unusual blanks, as pasted from a web page or a word processor. They are refused,
# because PostgreSQL would read them as part of a name.
_TYPOGRAPHY = re.compile(r"[\u2018\u2019\u201c\u201d\u200b\ufeff]|[^\S\x00-\x7f]")
_BEFORE_OPENER = re.compile(r"""(?=['"]|(?<!\*)/\*)""")


class _Db2Tokenizer(Tokenizer):
    # Without keywords, each word is a token of its own, whatever stands between it and the next.
    KEYWORDS = {}  # noqa: RUF012
    SINGLE_TOKENS = {  # noqa: RUF012
        symbol: kind for symbol, kind in Tokenizer.SINGLE_TOKENS.items() if symbol not in "#@$"
    }


def read_statements(script: str) -> list[Statement]:
    groups: list[list[Token]] = [[]]
    for token in _read_tokens(script):
        if token.kind is TokenKind.END:
            # A semicolon is a statement of its own, so that the clause before it does not include
            # it.
            groups += [[token], []]
        else:
            groups[-1].append(token)
    return [Statement(group) for group in groups]


def _read_tokens(script: str) -> Iterator[Token]:
    tokenizer = _Db2Tokenizer()
    try:
        # The blanks and comments after the last token become the gap before this added semicolon.
        found = tokenizer.tokenize(_TYPOGRAPHY.sub("_", script) + "\n;")
    except TokenError:
        found = []
    if not found or found[-1].start <= len(script):
        raise _unterminated(script)

    line_starts = [0, *(match.end() for match in _LINE_BREAK.finditer(script))]
    offset = 0
    for lexeme in found:
        text = script[lexeme.start : lexeme.end + 1]
        kind = _kind_of(lexeme.token_type, text)
        line = bisect_right(line_starts, lexeme.start)
        if kind is TokenKind.WORD and (stray := _TYPOGRAPHY.search(text)):
            raise refusal(
                line,
                f"U+{ord(stray[0]):04X} is a typographic quote or blank.",
                "Write a straight quote or a plain space in its place.",
            )
        key = text.lower() if kind is TokenKind.WORD else text
        yield Token(kind, key, line, script[offset : lexeme.start], text)
        offset = lexeme.end + 1


def _kind_of(token_type: TokenType, text: str) -> TokenKind:
    if token_type is TokenType.SEMICOLON:
        return TokenKind.END
    if re.fullmatch(r"\$[0-9]+", text):
        return TokenKind.PARAMETER
    return _KINDS.get(token_type, TokenKind.SYMBOL)


def _unterminated(script: str) -> InputError:
    """Name the string, quoted name or comment that was left open.

    sqlglot only says that it gave up at the end of the script. With a comma before everything that
    can open, the last token that it did read is the comma before the culprit.
    """
    script = _BEFORE_OPENER.sub(",", script)
    tokenizer = _Db2Tokenizer()
    with suppress(TokenError):
        tokenizer.tokenize(script + "\n")
    start = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
    what, closer = {"'": ("string", "'"), '"': ("quoted name", '"')}.get(
        script[start : start + 1], ("comment", "*/")
    )
    return refusal(
        len(_LINE_BREAK.findall(script, 0, start)) + 1,
        f"a {what} is never closed.",
        f"Add the closing {closer} to it, or to an earlier {what} that lacks one.",
    )
