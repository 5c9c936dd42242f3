"""Arrays that are trained as sets of labels."""

import pytest

import sqldi
from sqldi.engines.analysis import analyze
from sqldi.engines.run import refresh
from sqldi.errors import InputError
from support.editions import connect, edition_database
from support.models import column_of, refusal_of, train_quickly, value_of

POSTS = """
CREATE TYPE mood AS ENUM ('calm', 'glad', 'sad');
CREATE TABLE posts AS
SELECT i AS id, CASE i % 2 WHEN 0 THEN 'food' ELSE 'code' END AS topic,
       CASE WHEN i % 20 = 0 THEN '{}'
            WHEN i % 2 = 0 THEN ARRAY[food[i % 3 + 1], food[i % 5 % 3 + 1], NULL]
            ELSE ARRAY[code[i % 3 + 1], code[i % 5 % 3 + 1]] END AS tags,
       ARRAY[i % 7, i % 3] AS group_ids, (enum_range(NULL::mood))[1:i % 3] AS moods,
       ARRAY[i % 7, i % 3] AS scores, ARRAY[i % 2, 0.5]::real[] AS embedding,
       ARRAY[i % 2 = 0, true] AS answers, ARRAY[i || '@example.org'] AS addresses,
       ARRAY[repeat('a long remark ', 30 + i % 2)] AS remarks
FROM generate_series(1, 200) AS i,
     LATERAL (SELECT ARRAY['ice cream', 'salt, pepper', 'pie'], ARRAY['sql', 'c', '"rust"'])
         AS labels (food, code)
"""


@pytest.fixture(scope="module")
def posts(edition_server, edition):
    with edition_database(edition_server, edition) as dsn, connect(dsn) as db:
        db.execute(POSTS)
        train_quickly(dsn, "posts")
        yield db


@pytest.fixture(scope="module")
def similarity(posts, edition):
    call = "ai_similarity(using_model_column({}, tags), {})"
    if edition == "portable":
        call = "sqldi.similarity('posts', 'tags', {}, {})"
    return lambda a, b: value_of(posts, f"SELECT {call.format(a, b)} FROM posts WHERE id = 2")


def test_only_arrays_of_short_labels_are_chosen(posts):
    profiles = {column.name: column for column in analyze(posts.info.dsn, "posts").columns}
    sets = {name: column.tokens for name, column in profiles.items() if column.kind == "set"}
    assert sets == {"tags": 6, "group_ids": 7, "moods": 2}
    assert profiles["embedding"].kind == "ignored"


def test_order_repeats_and_nulls_do_not_matter(similarity):
    assert similarity("ARRAY['pie', 'c', 'pie', NULL]", "'{c,pie}'") == pytest.approx(1)
    assert similarity("tags", "ARRAY['pie']::varchar[]") == pytest.approx(1)
    assert similarity("'[0:0]={pie}'", "'{{pie},{unheard of}}'") == pytest.approx(1)
    for nothing in "'{}'", "ARRAY[NULL]", "'unheard of'":
        assert similarity("tags", nothing) is None


def test_one_label_stands_for_its_set(similarity):
    assert similarity("ARRAY['salt, pepper']", "'salt, pepper'") == pytest.approx(1)
    assert similarity("tags", "'ice cream'") > similarity("tags", """'"rust"'""") + 0.2


def test_a_label_is_read_as_the_arrays_element(posts, edition):
    ways = ["sqldi.similarity('posts', 'group_ids', group_ids, {})"]
    ways += ["ai_similarity(group_ids, {})"] if edition == "native" else []
    for way in ways:
        query = f"SELECT {way} FROM posts WHERE id = 1"
        for label in "1", "1.0", "'01'", "ARRAY[1, 1]::bigint[]":
            assert value_of(posts, query.format(label)) == pytest.approx(1)
        for mistake in "'one'", """'{"1}'""":
            assert refusal_of(posts, query.format(mistake)).sqlstate == "22P02"


def test_neighbors_are_the_other_labels(posts):
    neighbors = "SELECT neighbor FROM sqldi.most_similar('posts', 'tags', '{sql,c}')"
    assert column_of(posts, neighbors)[0] == '"rust"'
    assert len(column_of(posts, neighbors)) == 4


def test_python_takes_a_set_or_one_label(posts):
    with sqldi.connect(posts.info.dsn) as database:
        model = database.model("posts")
        assert model.most_similar({"sql", '"rust"'}, column="tags")["tags"][0] == "c"
        assert len(model.most_similar("salt, pepper", column="tags")) == 5


def test_an_unchanged_row_scores_as_its_key(posts, edition):
    ways = ["sqldi.commonality('posts', to_jsonb(posts))"]
    ways += ["ai_commonality(posts)"] if edition == "native" else []
    keys = column_of(posts, "SELECT sqldi.commonality('posts', 'id', id) FROM posts LIMIT 20")
    for way in ways:
        assert column_of(posts, f"SELECT {way} FROM posts LIMIT 20") == pytest.approx(
            keys, abs=1e-4
        )


def test_an_explanation_adds_up(posts, similarity):
    query = "SELECT * FROM sqldi.explain_similarity('posts', 'tags', '{pie,c}', 'sql')"
    parts = {name: share for name, share, *_ in posts.execute(query)}
    assert set(parts) == {"topic", "tags", "group_ids", "moods", "(constant)"}
    assert sum(parts.values()) == pytest.approx(similarity("'{pie,c}'", "'sql'"), abs=1e-4)


def test_options_overrule_the_choice(db, dsn, run_cli):
    db.execute(POSTS)
    result = run_cli("train", "posts", "--set", "scores", "--categorical", "group_ids", "--epochs",
                     "0", "--dsn", dsn)  # fmt: skip
    assert result.returncode == 0, result.stderr
    db.execute("INSERT INTO posts (id, scores) VALUES (0, '{99}')")
    tokens = refresh(dsn, "posts").tokens
    assert (tokens["scores"], tokens["group_ids"]) == (8, 21)


def test_a_superuser_trains_another_roles_arrays_alike(people, edition_dsn):
    people.owner.execute(POSTS)
    train_quickly(f"{edition_dsn} user=postgres", "posts")
    labels = "SELECT value FROM sqldi.embeddings('posts', %s) ORDER BY 1"
    assert column_of(people.owner, labels, ["moods"]) == ["calm", "glad"]
    assert column_of(people.owner, labels, ["group_ids"]) == list("0123456")


def test_a_set_must_be_an_array(posts):
    with pytest.raises(InputError, match="cannot be a set"):
        train_quickly(posts.info.dsn, "posts", set=["topic"])
    refusal = refusal_of(posts, "SELECT sqldi.enable_ai_query('posts', set_columns => '{topic}')")
    assert "cannot be a set" in refusal.message_primary
