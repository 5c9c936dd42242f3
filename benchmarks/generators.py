"""Seeded tables whose columns depend on hidden groups, so that there is something to learn."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray

_Codes: TypeAlias = NDArray[np.int64]

_SHARE_OF_NOISE = 0.1


def payments(rng: Generator, scale: float) -> dict[str, pa.Table]:
    """A government's payments. A vendor's sector decides who pays it, for what and how much."""
    vendors, agencies, sectors = scaled(80_000, scale), 200, 60
    vendor = _each_at_least_once(rng, scaled(1_370_000, scale), zipf(vendors))
    sector = rng.integers(sectors, size=vendors)[vendor]
    agency = depending_on(rng, sector, agencies)
    magnitude = rng.normal(6, 1.2, sectors)[sector] + rng.normal(0, 0.7, vendors)[vendor]
    return {
        "payments": pa.table(
            {
                # Shuffled, so that a name says nothing of how often it occurs.
                "vendor": labels("VENDOR {:06} LLC", rng.permutation(vendors)[vendor]),
                "agency": labels("AGENCY {:03}", agency),
                "fund": labels("FUND {:03}", depending_on(rng, agency, 120)),
                "program": labels("PROGRAM {:03}", depending_on(rng, agency, 400)),
                "expense": labels("EXPENSE {:03}", depending_on(rng, sector, 250)),
                "county": labels("COUNTY {:02}", depending_on(rng, vendor, 95, favourites=2)),
                "paid_on": np.datetime64("2023-01-01") + rng.integers(365, size=len(vendor)),
                "amount": _money(rng.lognormal(magnitude, 0.5)),
            }
        ),
        "agencies": pa.table(
            {
                "agency": labels("AGENCY {:03}", np.arange(agencies)),
                "department": labels("DEPARTMENT {:02}", rng.integers(12, size=agencies)),
            }
        ),
    }


_LOAN_LABELS = {
    "state": 50, "metro_area": 380, "postal_area": 880, "seller": 30, "servicer": 25,
    "channel": 4, "purpose": 3, "occupancy": 3, "property_type": 5, "first_home": 2,
    "product": 6, "insurer": 8, "valuation": 4, "program": 5,
}  # fmt: skip
# For each column: its median, and the standard deviation of its logarithm.
_LOAN_NUMBERS = {
    "credit_score": (740, 0.05), "principal": (250_000, 0.5), "property_value": (340_000, 0.5),
    "income": (95_000, 0.4), "loan_to_value": (72, 0.15), "debt_to_income": (34, 0.2),
    "interest_rate": (4.5, 0.2), "term_months": (300, 0.2), "insured_percent": (12, 0.5),
    "fees": (3_000, 0.6),
}  # fmt: skip


def loans(rng: Generator, scale: float) -> dict[str, pa.Table]:
    """Reports on mortgages. A loan's terms follow its market segment, and repeat in each report."""
    keys, segments = scaled(272_000, scale), 150
    loan = _each_at_least_once(rng, scaled(500_000, scale), np.full(keys, 1 / keys))
    segment = rng.integers(segments, size=keys)
    columns = {"loan_id": labels("F{:011}", loan)}
    for name, values in _LOAN_LABELS.items():
        columns[name] = labels(f"{name[:3].upper()}{{}}", depending_on(rng, segment, values)[loan])
    for name, (median, spread) in _LOAN_NUMBERS.items():
        deviation = 0.9 * rng.normal(size=segments)[segment] + 0.4 * rng.normal(size=keys)
        columns[name] = _money(median * np.exp(spread * deviation)[loan])
    age = rng.integers(1, 120, size=len(loan))
    columns |= {
        "age_months": age,
        "reported_on": np.datetime64("2014-01-01") + 30 * age,
        "balance": _money(np.asarray(columns["principal"], dtype=float) * (1 - age / 360)),
        "months_late": rng.poisson(rng.exponential(0.4, segments)[segment][loan]),
    }
    return {"loans": pa.table(columns)}


def items(rng: Generator, scale: float) -> dict[str, pa.Table]:
    """A catalogue with a row per key: the cheapest way to a model with a million vectors."""
    keys = scaled(1_000_000, scale)
    family = rng.integers(2_000, size=keys)
    traits = {"brand": 900, "aisle": 300, "material": 120, "colour": 60, "origin": 80, "maker": 700}
    columns = {"item_id": labels("I{:07}", np.arange(keys))}
    for name, values in traits.items():
        columns[name] = labels(f"{name} {{}}", depending_on(rng, family, values, favourites=12))
    return {"items": pa.table(columns)}


def noise(rng: Generator, scale: float) -> dict[str, pa.Table]:
    keys = scaled(1_000_000, scale)
    columns = {"noise_id": labels("N{:07}", np.arange(keys)), "tone": rng.integers(9, size=keys)}
    return {"noise": pa.table(columns)}


def receipts(rng: Generator, scale: float) -> dict[str, pa.Table]:
    """A million payments in 10 columns, with a key for each."""
    count = scaled(1_000_000, scale)
    rows = _keyed_payments(rng, scale, "receipt_id", count)
    return {"receipts": rows.append_column("items", pa.array(rng.poisson(3, count)))}


def sales(rng: Generator, scale: float) -> dict[str, pa.Table]:
    """A million payments in 10 columns, of which `method` has three values."""
    rows = _keyed_payments(rng, scale, "sale_id", scaled(1_000_000, scale))
    agency = rows["agency"].combine_chunks().dictionary_encode().indices.to_numpy()
    method = labels("METHOD {}", depending_on(rng, agency, 3, favourites=2))
    return {"sales": rows.append_column("method", method)}


def claims(rng: Generator, scale: float) -> dict[str, pa.Table]:
    """60,000 payments to about 10,000 vendors."""
    return {"claims": _keyed_payments(rng, scale / 5, "claim_id", scaled(60_000, scale))}


def _keyed_payments(rng: Generator, scale: float, key: str, count: int) -> pa.Table:
    rows = payments(rng, scale)["payments"].slice(0, count)
    return rows.add_column(0, key, pa.array(np.arange(count)))


def scaled(count: int, scale: float) -> int:
    return max(round(count * scale), 50)


def zipf(values: int) -> NDArray[np.float64]:
    weights = 1 / np.arange(1, values + 1)
    return np.asarray(weights / weights.sum())


def _each_at_least_once(rng: Generator, rows: int, shares: NDArray[np.float64]) -> _Codes:
    values = len(shares)
    repeats = rng.choice(values, size=rows - values, p=shares)
    return rng.permutation(np.concatenate([np.arange(values), repeats]))


def depending_on(rng: Generator, group: _Codes, values: int, favourites: int = 5) -> _Codes:
    """Draw a value for each row: mostly one of its group's few favourites, and else any."""
    preferred = rng.integers(values, size=(int(group.max()) + 1, favourites))
    usual = preferred[group, rng.choice(favourites, size=len(group), p=zipf(favourites))]
    is_noise = rng.random(len(group)) < _SHARE_OF_NOISE
    return np.where(is_noise, rng.integers(values, size=len(group)), usual)


def labels(pattern: str, codes: _Codes) -> pa.Array:
    return pa.array([pattern.format(code) for code in range(codes.max() + 1)]).take(codes)


def _money(amounts: NDArray[np.float64]) -> pa.Array:
    return pa.array(amounts).cast(pa.decimal128(14, 2))
