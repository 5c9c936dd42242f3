"""The measures of the matching benchmarks, on cases that can be counted by hand."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.cost import people
from benchmarks.quality.matching_measures import Found, Lists

ENTITY = np.array([0, 0, 0, 1, 1, 2])
FOUND = Found(clusters=np.array([7, 7, 8, 9, 9, 9]), best=np.array([1, 0, -1, 5, 3, 3]))


@pytest.mark.parametrize(
    ("second", "f1"), [([], 2 * 2 / (4 + 4)), ([1, 4, 5], 2 * 2 / (3 + 3))], ids=["one", "two"]
)
def test_f1_counts_pairs_inside_clusters_and_across_lists(second, f1):
    lists = Lists(pd.DataFrame(), np.isin(np.arange(6), second), ENTITY)
    assert lists.f1(FOUND) == pytest.approx(f1)
    assert lists.recall_at_one(FOUND) == pytest.approx(3 / 5)
    assert lists.share_matched(FOUND) == pytest.approx(5 / 6)


def test_generated_people_repeat_with_errors_and_blanks():
    rows = people.people(np.random.default_rng(1), 1, rows=2000).to_pandas()
    by_person = rows.groupby(people.entities(len(rows)))["email"]
    assert by_person.ngroups == 1600
    spellings = by_person.nunique()[by_person.count() == 2]
    assert 0.15 < (spellings == 2).mean() < 0.4
    assert 0.03 < rows["email"].isna().mean() < 0.07
