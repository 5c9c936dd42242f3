"""Splits a script into statements and tokens, without losing a character."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from sqlglot import Tokenizer, TokenType
from sqlglot.errors import TokenError

from sqldi.db2.statement import Statement, Token, TokenKind, refusal
from sqldi.errors import InputError

LINE_BREAK = re.compile(r"\r\n?|\n")

_KINDS = {
    TokenType.VAR: TokenKind.WORD,
    TokenType.IDENTIFIER: TokenKind.QUOTED_NAME,
    TokenType.STRING: TokenKind.STRING,
    TokenType.NATIONAL_STRING: TokenKind.STRING,
    TokenType.NUMBER: TokenKind.NUMBER,
}
# What pasting from a web page or a word processor leaves. PostgreSQL reads it as part of a name.
_TYPOGRAPHY = re.compile(r"[\u2018\u2019\u201c\u201d\u200b\ufeff]|[^\S\x00-\x7f]")
_DELIMITER = re.compile(r"""/\*|\*/|--|['"\r\n]""")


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
            # A terminator stands alone, so that a last clause ends where its statement does.
            groups += [[token], []]
        else:
            groups[-1].append(token)
    return [Statement(group) for group in groups]


def _read_tokens(script: str) -> Iterator[Token]:
    tokenizer = _Db2Tokenizer()
    try:
        # The added semicolon carries the layout after the last token.
        found = tokenizer.tokenize(_TYPOGRAPHY.sub("_", script) + "\n;")
    except TokenError:
        found = []
    if not found or found[-1].start <= len(script):
        raise _unterminated(script, tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0)

    line_starts = [0, *(match.end() for match in LINE_BREAK.finditer(script))]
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


def _unterminated(script: str, after_last_token: int) -> InputError:
    """Find what was left open: sqlglot only says where it gave up, at the end of the script."""
    start, depth, in_line_comment = after_last_token, 0, False
    for match in _DELIMITER.finditer(script, after_last_token):
        if in_line_comment:
            in_line_comment = match[0] not in "\r\n"
        elif depth:
            depth += {"/*": 1, "*/": -1}.get(match[0], 0)
        elif match[0] == "--":
            in_line_comment = True
        elif match[0] == "/*":
            start, depth = match.start(), 1
        elif match[0] in "'\"":
            start = match.start()
            break

    what, closer = {"'": ("string", "'"), '"': ("quoted name", '"')}.get(
        script[start : start + 1], ("comment", "*/")
    )
    return refusal(
        len(LINE_BREAK.findall(script, 0, start)) + 1,
        f"a {what} is never closed.",
        f"Add the closing {closer} to it, or to an earlier {what} that lacks one.",
    )
