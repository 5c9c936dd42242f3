"""Base-10 clustering, the histogram behind it, and the labels of buckets."""

from decimal import Decimal

import numpy as np
import pytest

from sqldi.model.buckets import cluster
from sqldi.model.columns import Scale
from sqldi.model.histogram import MAX_CELLS, Histogram, decades
from sqldi.model.kinds.numeric import NumericColumn
from sqldi.model.labels import bucket_labels
from sqldi.model.spacing import Spacing

LARGEST = np.finfo(np.float64).max
SAMPLES = {
    "constant": lambda rng: np.full(50, 3.5),
    "few values": lambda rng: rng.integers(0, 12, 500).astype(float),
    "normal": lambda rng: rng.normal(0, 50, 40_000),
    "skewed": lambda rng: rng.lognormal(5, 2, 40_000),
    "mostly zero": lambda rng: rng.lognormal(5, 1, 5000) * (rng.random(5000) < 0.1),
    "every decade": lambda rng: rng.choice([-1, 1], 30_000) * 10 ** rng.uniform(-320, 308, 30_000),
    "one full decade": lambda rng: np.r_[rng.uniform(1, 9, 30_000), 10.0 ** np.arange(-99, 99)],
    "near overflow": lambda rng: np.r_[LARGEST * rng.uniform(-1, 1, 999), LARGEST, -LARGEST],
    "only extremes": lambda rng: np.array([-LARGEST, LARGEST]),
    "adjacent doubles": lambda rng: 1 + rng.integers(0, 60, 999) * np.finfo(np.float64).eps,
    "subnormal": lambda rng: rng.integers(-30, 30, 999) * 5e-324,
    "both zeros": lambda rng: np.array([-0.0, 0.0, 1.0]),
}


@pytest.fixture(params=SAMPLES)
def positions(request):
    return SAMPLES[request.param](np.random.default_rng(0))


def histogram_of(*parts):
    histogram = Histogram()
    for part in parts:
        histogram.add(np.asarray(part, dtype=float))
    return histogram


@pytest.mark.parametrize("by_decade", [True, False])
@pytest.mark.filterwarnings("error")
def test_buckets_describe_the_positions_that_fall_in_them(positions, by_decade):
    buckets = cluster(histogram_of(positions), by_decade=by_decade)

    assert 1 <= len(buckets.rows) <= 40
    assert np.isfinite(buckets.cuts).all()
    assert (buckets.highs[:-1] < buckets.cuts).all()
    assert (buckets.cuts <= buckets.lows[1:]).all()
    located = buckets.locate(positions)
    for bucket, expected in enumerate(zip(buckets.lows, buckets.highs, buckets.rows, strict=True)):
        inside = positions[located == bucket]
        assert (inside.min(), inside.max(), len(inside)) == expected
    labels = bucket_labels(NumericColumn("x"), buckets)
    assert len(set(labels)) == len(buckets.rows)


@pytest.mark.parametrize("target", [2, 20, 300])
@pytest.mark.filterwarnings("error")
def test_all_that_was_seen_is_near_and_distances_are_finite(positions, target):
    buckets = cluster(histogram_of(positions), by_decade=True, target=target)
    spacing = Spacing(buckets, Scale.NUMBER, has_natural_zero=True)

    bounds = spacing.near_bounds()
    assert len(buckets.rows) <= 2 * target
    assert np.isfinite(bounds).all()
    assert (bounds[1:] > bounds[:-1]).all()
    assert (np.searchsorted(bounds, positions, side="right") % 2 == 1).all()
    if len(buckets.rows) > 1:
        assert np.isfinite([*spacing.steps(), *spacing.extremeness()]).all()


def test_a_thin_tail_has_several_buckets_to_a_decade():
    positions = np.random.default_rng(0).lognormal(3.5, 1.5, 60_000)
    buckets = cluster(histogram_of(positions), by_decade=True)
    assert len(set(buckets.locate(np.array([1000, 3100, 9711])))) == 3


def test_histogram_is_bounded_and_ignores_order_and_batching(positions):
    whole = histogram_of(positions)
    parts = np.array_split(np.sort(positions)[::-1], 7)
    merged = histogram_of(*parts[:2])
    merged.merge(histogram_of(*parts[2:]))

    assert len(whole.rows) <= MAX_CELLS
    for field in ("lows", "highs", "rows"):
        np.testing.assert_array_equal(getattr(merged, field), getattr(whole, field))


def test_decades_begin_at_powers_of_ten():
    numbered = decades(np.array([-10, -9.9, -1, 0, 0.001, 0.0099, 999.9, 1000, 9999]))
    assert (np.diff(numbered) > 0).tolist() == [True, False, True, True, False, True, True, False]


def test_no_bucket_spans_two_decades_while_they_are_few():
    positions = np.random.default_rng(0).integers(-50, 20_000, 50_000)
    buckets = cluster(histogram_of(positions), by_decade=True)
    np.testing.assert_array_equal(decades(buckets.lows), decades(buckets.highs))
    assert 20 <= len(buckets.rows) <= 28


def test_twenty_values_get_a_bucket_each():
    buckets = cluster(histogram_of(np.arange(20), np.zeros(1000)), by_decade=True)
    np.testing.assert_array_equal(buckets.cuts, np.arange(19) + 0.5)


def test_cuts_fall_in_the_gaps_between_clumps():
    clumps = np.arange(20) * 1000.0
    positions = np.add.outer(clumps, np.arange(50)).ravel()
    np.testing.assert_array_equal(cluster(histogram_of(positions), by_decade=False).lows, clumps)


@pytest.mark.parametrize(
    ("scale", "origin", "positions", "labels"),
    [
        (Scale.NUMBER, None, [np.float32(0.1), 50, 12345678], ["0.1", "50", "12345678"]),
        (Scale.NUMBER, None, [1, 1.000000001], ["1", "1.000000001"]),
        (Scale.NUMBER, Decimal(10**30), [0, 1.5], [str(10**30), f"{10**30 + 1}.5"]),
        (Scale.DATE, None, [-86400, 0], ["1969-12-31", "1970-01-01"]),
        (Scale.TIMESTAMP, None, [0, 0.25], ["1970-01-01 00:00:00", "1970-01-01 00:00:00.25"]),
        (Scale.TIME, None, [3661], ["01:01:01"]),
        (Scale.TIME, None, [0, 86400], ["0", "86400"]),
        (Scale.INTERVAL, None, [-90, 90000], ["-00:01:30", "1d 01:00:00"]),
    ],
)
def test_labels(scale, origin, positions, labels):
    buckets = cluster(histogram_of(positions), by_decade=False)
    assert bucket_labels(NumericColumn("x", scale, origin), buckets) == labels


def test_a_range_is_labelled_by_its_extremes():
    buckets = cluster(histogram_of(np.arange(50, 57), np.arange(1000, 9000)), by_decade=True)
    assert bucket_labels(NumericColumn("x"), buckets)[0] == "50 to 56"
