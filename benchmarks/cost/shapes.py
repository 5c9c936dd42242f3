"""Tables whose co-occurrence counts would be huge if nothing bounded them."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

from benchmarks.generators import depending_on, labels, loans, scaled, zipf


def two_large_columns(rng: Generator, scale: float) -> pa.Table:
    rows, values = scaled(1_000_000, scale), scaled(300_000, scale)
    buyer = rng.integers(values, size=rows)
    product = depending_on(rng, buyer, values)
    return pa.table(
        {
            "buyer": labels("B{:06}", buyer),
            "product": labels("P{:06}", product),
            "shop": labels("S{}", depending_on(rng, buyer, 500)),
            "aisle": labels("A{}", depending_on(rng, product, 80)),
        }
    )


def loans_with_large_columns(rng: Generator, scale: float) -> pa.Table:
    table = loans(rng, scale)["loans"]
    for index, name in ((1, "broker"), (2, "street")):
        former = table.column(index).combine_chunks().dictionary_encode()
        each = max(scaled(100_000, scale) // len(former.dictionary), 1)
        numbers = former.indices.to_numpy() * each + rng.integers(each, size=len(table))
        table = table.set_column(index, name, labels("N{:06}", numbers))
    return table


def a_thousand_columns(rng: Generator, scale: float) -> pa.Table:
    segment = rng.integers(40, size=scaled(30_000, scale))
    return pa.table({f"c{n}": labels("v{}", depending_on(rng, segment, 20)) for n in range(1000)})


def long_text(rng: Generator, scale: float) -> pa.Table:
    rows, length, words = scaled(30_000, scale), 500, scaled(200_000, scale)
    topic = rng.integers(50, size=rows)
    ranks = rng.choice(words, size=(rows, length), p=zipf(words))
    chosen = np.where(ranks < 100, ranks, (ranks + topic[:, None] * 997) % words)
    essays = pa.ListArray.from_arrays(np.arange(rows + 1) * length, labels("w{}", chosen.ravel()))
    return pa.table({"id": np.arange(rows), "essay": pc.binary_join(essays, " ")})


def purchases(rng: Generator, scale: float) -> pa.Table:
    """Each customer has a few tastes. Half of the rows follow those, and the rest the charts."""
    rows, products, customers = (scaled(n, scale) for n in (10_000_000, 100_000, 200_000))
    activity = rng.lognormal(0, 1, customers)
    activity[0] = activity.sum() / 50
    customer = rng.choice(customers, size=rows, p=activity / activity.sum())
    tastes, each = max(products // 200, 1), min(200, products)
    liked = depending_on(rng, customer, tastes) + tastes * rng.choice(each, rows, p=zipf(each))
    product = np.where(rng.random(rows) < 0.5, liked, rng.choice(products, rows, p=zipf(products)))
    return pa.table({"customer_id": customer, "product_id": product})


SHAPES: dict[str, Callable[[Generator, float], pa.Table]] = {
    shape.__name__: shape for shape in (two_large_columns, a_thousand_columns, long_text)
}
