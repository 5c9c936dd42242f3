"""Arrow's parser takes the regular blocks, and must read them as the strict one does."""

import io
import random

import pytest

from sqldi.errors import InputError
from sqldi.ingest.dialect import Dialect, Lines

CELLS = ("", "a", " b ", '"c"', '"d,e"', '"f""g"', '"h\r\ni"', '"j\rk\n"', 'l"m', "é", '""')
ODD_CELLS = (' "n"', '"o" ', '"p"q', '"r', ",")


def random_text(chance):
    def cell():
        return chance.choice(ODD_CELLS if chance.random() < 0.03 else CELLS)

    lines = (chance.choice([f"{cell()},{cell()}"] * 5 + [""]) for _ in range(chance.randint(1, 6)))
    text = "".join(line + chance.choice(["\n", "\r\n", "\r"]) for line in lines)
    return text.rstrip("\r\n") if chance.random() < 0.3 else text


@pytest.mark.parametrize("quotes", [True, False])
def test_both_parsers_agree(quotes):
    chance, dialect, compared = random.Random(1), Dialect(",", quotes), 0
    for _ in range(1500):
        text = random_text(chance)
        lines = list(io.StringIO(text, newline=""))
        if not text or not (fast := dialect.columns(text, 2, len(lines))):
            continue
        try:
            rows = list(dialect.rows(lines, 0))
        except InputError:
            pytest.fail(f"Arrow forgave {text!r}")
        cells = zip(*(column.to_pylist() for column in fast[0]), strict=True)
        assert [[cell.strip() for cell in row] for row in cells] == [
            [cell.strip() for cell in row.cells] or ["", ""] for row in rows
        ]
        assert fast[1].tolist() == [row.line for row in rows]
        compared += 1
    assert compared > 300


def test_blocks_are_whole_lines_and_count_them():
    chance = random.Random(2)
    for _ in range(1000):
        text, last = random_text(chance), chance.choice([None, 1, 3])
        expected = list(io.StringIO(text, newline=""))[:last]
        lines = Lines(io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=""), last)
        found = []
        while block := lines.block(chance.randint(1, 12), paired=True):
            found += io.StringIO(block, newline="")
            assert lines.number == len(found)
        assert found == expected
