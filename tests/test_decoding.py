"""Ordinary files are read right, however short they are and however late their accents come."""

import io

import pytest

from sqldi.decoding import choose_encoding, open_text

WESTERN = ("x", "é", "José", "Größe", "€5", "“x”", "ÄÖÜ", "jäääär", "ação", "a\u00a0b", "°C")
OTHER = ("東京", "Люблин", "😀")
MARKED = ("utf-8", "utf-8-sig", "utf-16", "utf-32")


def read(data):
    file, notices = io.BytesIO(data), []
    with open_text(file, choose_encoding(file, None, notices)) as text:
        return text.read(), notices


@pytest.mark.parametrize("form", ["{}", "a\n{}", "id;name\r\n1;{}\r\n"])
@pytest.mark.parametrize("encoding", [*MARKED, "cp1252"])
def test_a_short_file(encoding, form):
    for word in WESTERN if encoding == "cp1252" else WESTERN + OTHER:
        text, notices = read(form.format(word).encode(encoding))
        assert text == form.format(word)
        assert bool(notices) == (encoding == "cp1252" and not word.isascii())


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("ascii_rows", [0, 100])
def test_utf16_needs_no_byte_order_mark(encoding, ascii_rows):
    for word in WESTERN + OTHER:
        text = "id,name\n" + "1,abc\n" * ascii_rows + f"2,{word * 9}\n" * 50
        found, (notice,) = read(text.encode(encoding))
        assert found == text
        assert f"as {encoding.upper()}, as in 'id,name" in notice
        assert "--encoding" in notice


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_be_anywhere(encoding):
    for position in [*range(250, 260), *range(505, 515), 3_000_000]:
        for rest in ("é", "€" * 300):
            text = "a" * position + rest
            assert read(text.encode(encoding))[0] == text
