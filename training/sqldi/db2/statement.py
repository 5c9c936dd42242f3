"""A statement as a list of tokens that can be searched and rewritten in place."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from sqldi.db2.keywords import BEFORE_OPERAND
from sqldi.errors import InputError


class TokenKind(Enum):
    WORD = auto()
    QUOTED_NAME = auto()
    STRING = auto()
    NUMBER = auto()
    PARAMETER = auto()
    SYMBOL = auto()
    END = auto()


@dataclass(slots=True)
class Token:
    """One token. A rewrite changes only `gap` and `output`, so searches still see the input."""

    kind: TokenKind
    key: str  # what it is compared by: its text, a word's in lower case
    line: int
    gap: str  # the blanks and comments before it
    output: str

    @property
    def is_name(self) -> bool:
        return self.kind in (TokenKind.WORD, TokenKind.QUOTED_NAME)

    @property
    def text(self) -> str:
        """What a string holds."""
        return self.key[self.key.index("'") + 1 : -1].replace("''", "'")

    def close_up(self) -> None:
        """Drop the blanks before the token, unless they indent a line."""
        trimmed = self.gap.rstrip(" \t")
        if not trimmed.endswith(("\n", "\r")):
            self.gap = trimmed


def refusal(line: int, problem: str, hint: str) -> InputError:
    return InputError(f"Line {line}: {problem}", hint)


class Statement:
    """A statement's tokens, by position. A position out of range gives an END token."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._partners: dict[int, int] = {}
        self._pair_parentheses()

    def _pair_parentheses(self) -> None:
        unclosed: list[int] = []
        for position, token in enumerate(self._tokens):
            if token.key == "(":
                unclosed.append(position)
            elif token.key == ")":
                if not unclosed:
                    raise refusal(token.line, '")" closes nothing.', 'Remove it, or add its "(".')
                opening = unclosed.pop()
                self._partners |= {opening: position, position: opening}
        if unclosed:
            raise refusal(self[unclosed[-1]].line, '"(" is never closed.', 'Add its ")".')

    def __getitem__(self, position: int) -> Token:
        if 0 <= position < len(self._tokens):
            return self._tokens[position]
        return Token(TokenKind.END, "", 0, "", "")

    @property
    def span(self) -> range:
        return range(len(self._tokens))

    def render(self) -> str:
        return "".join(token.gap + token.output for token in self._tokens)

    def matches(self, position: int, pattern: str) -> bool:
        """Whether the tokens from here on match a pattern such as "for fetch|read only"."""
        return all(
            self[position + offset].key in choices.split("|")
            for offset, choices in enumerate(pattern.split())
        )

    def find(self, pattern: str) -> list[int]:
        first = pattern.split()[0].split("|")
        return [
            position
            for position, token in enumerate(self._tokens)
            if token.key in first and self.matches(position, pattern)
        ]

    def partner(self, parenthesis: int) -> int:
        return self._partners[parenthesis]

    def inside(self, opening: int) -> range:
        return range(opening + 1, self.partner(opening))

    def outermost(self, span: range) -> Iterator[int]:
        """Yield the span's positions, but skip from each "(" to the token after its ")"."""
        position = span.start
        while position < span.stop:
            yield position
            position = (self.partner(position) if self[position].key == "(" else position) + 1

    def items(self, span: range) -> list[range]:
        """The parts of a comma-separated list."""
        commas = [position for position in self.outermost(span) if self[position].key == ","]
        starts = [span.start, *(comma + 1 for comma in commas)]
        return [range(*ends) for ends in zip(starts, [*commas, span.stop], strict=True)]

    def name_at(self, start: int) -> range:
        """The name that starts here, with its qualifiers. Empty if there is none."""
        if not self[start].is_name:
            return range(start, start)
        stop = start + 1
        while self[stop].key == "." and self[stop + 1].is_name:
            stop += 2
        return range(start, stop)

    def name_parts(self, name: range) -> tuple[str, ...]:
        return tuple(self[position].key.strip('"') for position in name[::2])

    def follows_operand(self, position: int) -> bool:
        """Whether an expression ends just before this token, rather than goes on with it."""
        previous = self[position - 1]
        if previous.kind in (TokenKind.SYMBOL, TokenKind.END):
            return previous.key in (")", "]", "?")
        return previous.key not in BEFORE_OPERAND or self[position - 2].key == "."

    def is_call(self, name: int) -> bool:
        """Tell a built-in's call from another schema's function, a type, or a column list."""
        return not (
            self.matches(name - 1, ".|:|)|as|into|table|view|function")
            or self.matches(self.partner(name + 1) + 1, "as (")
        )

    def wrap(self, span: range, before: str, after: str) -> None:
        self[span.start].output = before + self[span.start].output
        self[span[-1]].output += after

    def replace(self, span: range, text: str) -> None:
        """Put `text` in place of the tokens. Comments and line breaks among them stay."""
        for position in span[1:] if text else span:
            self[position].close_up()
            self[position].output = ""
        self[span.start].output = text
