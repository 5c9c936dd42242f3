"""PostgreSQL 16 has no pg_c_utf8, and 17 an older one, yet both must give the same words as 18."""

import pytest

from support.cli import run_cli
from support.databases import fresh_database
from support.editions import connect
from support.models import column_of, refusal_of, train_quickly
from support.servers import temporary_server

# In the other planes, nothing is assigned but private use.
PLANES = (0, 1, 2, 3, 14)
TOO_NEW = {
    0x897,
    *range(0x105C0, 0x10600),
    *range(0x10D69, 0x10D6E),
    *range(0x11380, 0x11400),
    *range(0x16100, 0x16140),
    *range(0x16D40, 0x16D80),
    *range(0x1CCD6, 0x1CCFA),
    0x1E5EE,
    0x1E5EF,
}
WORDS = "SELECT sqldi.words(phrase) FROM unnest(%s::text[]) AS phrase"


def database_on(major):
    with temporary_server(major) as server, fresh_database(server) as dsn, connect(dsn) as db:
        yield db


@pytest.fixture(scope="module", params=[16, 17])
def older(request):
    yield from database_on(request.param)


@pytest.fixture(scope="module")
def on_18():
    yield from database_on(18)


def test_every_character_gives_the_same_words(older, on_18):
    codes = [
        code
        for plane in PLANES
        for code in range(plane << 16, (plane + 1) << 16)
        if code and code not in TOO_NEW and not 0xD800 <= code <= 0xDFFF
    ]
    # U+0345 sorts after every other combining mark, so it shows which characters are such marks.
    pieces = [f"Q\u0345{chr(code)}q" for code in codes]
    phrases = [" ".join(pieces[start : start + 64]) for start in range(0, len(pieces), 64)]
    answers = [db.execute(WORDS, [phrases]).fetchall() for db in (older, on_18)]
    assert len(answers[0]) == len(phrases)
    for phrase, older_words, words_on_18 in zip(phrases, *answers, strict=True):
        assert older_words == words_on_18, ascii(phrase)


def test_a_character_that_the_server_cannot_normalize_is_refused(older):
    for code in TOO_NEW:
        refusal = refusal_of(older, f"SELECT sqldi.words('a' || chr({code}))")
        assert refusal.sqlstate == "0A000"
        assert chr(code) in refusal.message_primary
        assert "PostgreSQL 18" in refusal.message_hint


def test_a_model_from_18_gives_the_same_scores_before_18(older, on_18, tmp_path):
    for db in older, on_18:
        db.execute("""
            DROP TABLE IF EXISTS notes;
            CREATE TABLE notes AS
            SELECT i % 3 AS topic, (ARRAY['«ÉTÉ» à Łódź', 'ΟΔΟΣ—Ёлка', 'İzmir。東京'])[i % 3 + 1]
                                   || ' №' || i % 7 AS note
            FROM generate_series(1, 200) AS i""")
    train_quickly(on_18.info.dsn, "notes", text=["note"])
    for command, db in ("export", on_18), ("import", older):
        result = run_cli(command, "notes", tmp_path / "notes.sqldi", "--dsn", db.info.dsn)
        assert result.returncode == 0, result.stderr
    scores = "SELECT ai_similarity(note, 'Été, ЁЛКА!') FROM notes"
    assert None not in column_of(older, scores)
    assert column_of(older, scores) == column_of(on_18, scores)
