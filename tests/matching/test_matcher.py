"""The numerics of matching, without a database, on generated people."""

import numpy as np
import pyarrow as pa
import pytest

from sqldi.model.matching.clusters import cluster
from sqldi.model.matching.comparing import Field, FieldValues, Level, levels_of
from sqldi.model.matching.matcher import NONE, Problem, match

DAY = 86_400.0


def people(count, seed=0):
    rng = np.random.default_rng(seed)
    syllables = [c + v for c in "bdfghklmnprstvwz" for v in "aeiou"]
    pools = [["".join(rng.choice(syllables, 3)) for _ in range(n)] for n in (150, 400, 200, 25)]
    drawn = [rng.choice(pool, count) for pool in pools]
    return [
        [first, last, f"{rng.integers(1, 200)} {street} road", town, str(rng.integers(1e6, 1e7))]
        for first, last, street, town in zip(*drawn, strict=True)
    ]


def mistyped(row, seed):
    rng, row = np.random.default_rng(seed), list(row)
    typed, blank = rng.choice(len(row), 2, replace=False)
    at = rng.integers(len(row[typed]))
    row[typed], row[blank] = row[typed][:at] + "x" + row[typed][at + 1 :], None
    return row


def run(rows, **options):
    fields = [Field(pa.array(column, pa.large_string())) for column in zip(*rows, strict=True)]
    options |= {name: np.array(options[name]) for name in ("same", "different") if name in options}
    return match(Problem(fields, **options), lambda _: None)


def together(found, first, second):
    return found.clusters[first] == found.clusters[second]


def test_a_list_without_duplicates_has_no_matches():
    found = run(people(1000))
    assert found.clusters.tolist() == list(range(1, 1001))
    assert found.probabilities.max() < 0.5


@pytest.mark.parametrize("first_rows", [None, 600])
@pytest.mark.parametrize("copies", [3, 300])
def test_mistyped_copies_are_found_and_nothing_else(copies, first_rows):
    rows = people(600)
    rows += [mistyped(rows[i], i) for i in range(copies)] + people(200, seed=1)
    found = run(rows, first_rows=first_rows)
    originals, added = np.arange(copies), 600 + np.arange(copies)
    assert together(found, originals, added).mean() >= 0.97
    assert len(set(found.clusters)) >= len(rows) - copies - 2
    assert (found.best[added] == originals).all()
    assert ((found.levels[added] == Level.MISSING).sum(axis=1) == 1).all()


def test_equal_rows_match_unless_they_are_nearly_empty():
    rows = people(300)
    thin, empty = [None, "zyx", "", None, None], [None, "", " ", None, None]
    found = run([*rows, *[rows[0]] * 40, thin, thin, empty, empty])
    assert set(found.clusters[300:340]) == {1}
    assert (found.best[0], found.best[300]) == (339, 0)
    assert len(set(found.clusters[340:])) == 4
    assert found.probabilities[340] < 0.5
    assert found.best[-1] == NONE


def test_decisions_are_obeyed():
    rows = people(300)
    rows += [rows[0], rows[0], mistyped(rows[1], 1)]
    found = run(rows, same=[[5, 6]], different=[[0, 300], [302, 1]])
    assert together(found, 5, 6)
    assert (found.probabilities[5], found.is_decided[5]) == (1, True)
    assert not together(found, 0, 300)
    assert not together(found, 1, 302)
    assert found.best[302] != 1


def test_one_to_one_gives_a_row_one_partner():
    rows = people(100)
    rows += [*rows[:50], rows[0]]
    assert np.sum(run(rows, first_rows=100).clusters == 1) == 3
    assert np.bincount(run(rows, first_rows=100, one_to_one=True).clusters).max() == 2


@pytest.mark.parametrize("first_rows", [None, 1])
@pytest.mark.parametrize(
    "rows",
    [
        [["a"], ["a"]],
        [["a"], ["b"]],
        [["a"], [None]],
        [[None], [None]],
        [["東京", "!"], ["東京都", "?"]],
    ],
)
def test_the_smallest_lists(rows, first_rows):
    found = run(rows, first_rows=first_rows, are_spellings=len(rows[0]) == 1)
    assert together(found, 0, 1) == (rows == [["a"], ["a"]])
    assert ((found.probabilities >= 0) & (found.probabilities <= 1)).all()


def test_one_row():
    assert run([["a", "b"]]).best.tolist() == [NONE]


def test_one_pair_does_not_chain_two_clusters():
    ends = np.array([(0, 1), (0, 2), (1, 2), (3, 4), (2, 3), (5, 0)]).T
    chances, nothing = np.array([0.99, 0.99, 0.99, 0.99, 0.9, 0.9]), np.zeros(0, int)
    groups = cluster(np.arange(6), ends, chances, 0.5, (nothing, nothing), None, one_to_one=False)
    assert groups[0] == groups[1] == groups[2] == groups[5] != groups[3] == groups[4]


def test_amounts_and_dates_are_compared_as_such():
    def against_first(texts, positions=None, **options):
        field = Field(
            pa.array(texts, pa.large_string()), positions and np.array(positions), **options
        )
        others = np.arange(1, len(texts))
        return levels_of(FieldValues.of(field).similarities(0 * others, others)).tolist()

    assert against_first(["1000", "999.5", "-1000", "10000"], [1000, 999.5, -1000, 10000]) == [
        Level.CLOSE,
        Level.DIFFERENT,
        Level.DIFFERENT,
    ]
    days = ["2019-12-31", "2020-01-01", "2009-12-31", "2004-06-15"]
    positions = (np.array(days, "datetime64[D]").astype(int) * DAY).tolist()
    assert against_first(days, positions, is_date=True) == [
        Level.CLOSE,
        Level.SIMILAR,
        Level.DIFFERENT,
    ]
    assert against_first(["Müller, J.", "MULLER J", "", "Muler J"]) == [
        Level.EQUAL,
        Level.MISSING,
        Level.CLOSE,
    ]


def test_the_spellings_of_a_name():
    groups = [
        ["Acme Ltd", "ACME LTD.", "Acme Limited", "The Acme Company"],
        ["Globex Corp", "Globex Corporation", "Glboex Corp"],
        ["Wayne Enterprises Holding", "Wayne Enterprises Hol", "WayneEnterprises Holding"],
        *([name] for name in ("Iran", "Iraq", "Austria", "Australia", "Store 1041", "Store 1042")),
        *([f"Birmingham {side} Depot"] for side in ("North", "South")),
    ]
    found = run([[name] for group in groups for name in group], are_spellings=True)
    assert found.clusters.tolist() == [n for n, group in enumerate(groups, 1) for _ in group]


def test_use_joins_a_name_with_added_words_but_not_two_branches():
    names = [
        "Iz Quarter Horse",
        "Iz Quarter Horse Coffee",
        "Keele North Books",
        "Keele South Books",
    ]
    rows = [[name] for name in names] + [row[:1] for row in people(60)]
    alike = np.ones((len(rows), 1), np.float16)
    for embeddings, is_joined in [(None, False), (alike, True)]:
        found = run(rows, are_spellings=True, embeddings=embeddings)
        assert together(found, 0, 1) == is_joined
        assert not together(found, 2, 3)


def products():
    """Each comes in two colours, as two neighbouring rows."""
    return [
        [f"{maker} {line} cordless kettle {colour}", maker, f"boils {litres} litres by {plug}"]
        for maker, line, litres, _, plug in people(150)
        for colour in ("black", "white")
    ]


def test_variants_are_not_duplicates_but_slips_and_abbreviations_are():
    rows = products()
    rows += [[rows[0][0].replace("kettle", "ketle"), *rows[0][1:]]]
    rows += [[rows[2][0].replace("black", "blk"), *rows[2][1:]]]
    found = run(rows)
    assert together(found, [0, 2], [300, 301]).all()
    assert len(set(found.clusters)) == 300


def test_decisions_teach_that_variants_are_the_same():
    found = run(products(), same=[[n, n + 1] for n in range(0, 20, 2)])
    assert together(found, np.arange(20, 300, 2), np.arange(21, 300, 2)).mean() > 0.9


def test_two_lists_of_each_others_variants_have_few_links():
    rows = products()
    others = [[f"{last} {first}", code, road] for first, last, road, _, code in people(1200, 1)]
    first, second = rows[:100:2] + others[:600], rows[1:100:2] + others[600:]
    found = run(first + second, first_rows=650)
    assert together(found, np.arange(50), 650 + np.arange(50)).sum() <= 10


def test_a_name_and_a_birthday_are_enough():
    rng = np.random.default_rng(0)
    days = (np.datetime64("1950-01-01") + rng.integers(20_000, size=3000)).astype(str)
    rows = [[*row[:2], day] for row, day in zip(people(3000), days, strict=True)]
    rows += rows[:100] + [[*row[:2], row[2][:-1] + "x"] for row in rows[100:200]]
    assert together(run(rows), np.arange(200), 3000 + np.arange(200)).mean() > 0.95


def test_payments_are_told_apart_by_their_amounts_and_copies_are_found():
    rng = np.random.default_rng(0)
    vendors = np.array(people(300))[rng.zipf(1.3, 1500) % 300]
    amounts = rng.permutation(1.02 ** np.arange(1500)).round(2)
    order = np.r_[np.arange(1500), np.arange(50)]
    fields = [Field(pa.array(column, pa.large_string())) for column in vendors[order].T]
    fields.append(Field(pa.array(amounts[order].astype(str), pa.large_string()), amounts[order]))
    found = match(Problem(fields), lambda _: None)
    assert together(found, np.arange(50), 1500 + np.arange(50)).all()
    assert len(set(found.clusters)) == 1500
