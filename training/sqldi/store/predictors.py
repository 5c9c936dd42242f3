"""The three parts that hold a version's predictors. sql/catalog/parts.sql describes them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sqldi.model.arrays import Doubles, Integers, as_tokens
from sqldi.model.prediction.predictor import Predictor
from sqldi.model.prediction.scoring import OWN_FEATURES
from sqldi.model.prediction.sources import FOLDS
from sqldi.model.prediction.votes import NEW, Votes
from sqldi.model.vocabulary import ColumnVocabulary
from sqldi.store.tuples import (
    array_fields,
    constant_field,
    joined,
    number_fields,
    sparse_fields,
    text_fields,
)

PREDICTORS, VOTES, CODES = "predictors", "votes", "codes"

_TUPLES_AT_ONCE = 16_384


def predictor_tuples(
    predictor: Predictor, strengths: dict[int, float], ids: Sequence[int]
) -> Iterator[tuple[str, bytes]]:
    """Yield pieces of parts. `ids` has the column_id of each of the vocabulary's columns."""
    counts = predictor.counts
    column_id = ids[counts.target.column]
    judged = predictor.evaluation | {"strengths": {ids[c]: s for c, s in strengths.items()}}
    texts = (json.dumps(each, allow_nan=False) for each in (_definition(predictor, ids), judged))
    # The first byte is the version of jsonb's binary form.
    fields = (text_fields(as_tokens([f"\1{text}"])) for text in texts)
    yield PREDICTORS, joined(constant_field(column_id), *fields)

    # A predictor may have no votes and no codes, but its version has all three parts.
    yield from ((VOTES, b""), (CODES, b""))
    no_effects = (np.zeros(0, np.int64), np.zeros((0, FOLDS)))
    for index, votes in enumerate(counts.votes):
        effects = no_effects if counts.regression is None else counts.regression.effects[index]
        for start in range(0, len(votes.codes), _TUPLES_AT_ONCE):
            yield VOTES, _vote_tuples(column_id, index + 1, votes, start, *effects)


def code_tuples(column_id: int, entry: ColumnVocabulary) -> Iterator[tuple[str, bytes]]:
    for start in range(0, len(entry.rows), _TUPLES_AT_ONCE):
        some = slice(start, start + _TUPLES_AT_ONCE)
        rows = entry.rows[some]
        codes = number_fields(np.arange(len(rows)) + start + 1, ">i4")
        tokens = text_fields(entry.tokens[some])
        yield CODES, joined(constant_field(column_id), number_fields(rows, ">i8"), tokens, codes)


def _vote_tuples(
    column_id: int, source: int, votes: Votes, start: int, fitted: Integers, effects: Doubles
) -> bytes:
    some = slice(start, start + _TUPLES_AT_ONCE)
    codes, starts = votes.codes[some], votes.starts[start : some.stop + 1]
    entries = slice(starts[0], starts[-1])
    _, places, lines = np.intersect1d(codes, fitted, return_indices=True)
    by_fold = array_fields(effects[lines].ravel(), np.arange(len(lines) + 1) * FOLDS, ">f8")
    return joined(
        constant_field(column_id),
        constant_field(source),
        number_fields(codes, ">i8"),
        number_fields(votes.totals[some], ">i8"),
        array_fields(votes.outcomes[entries], starts - starts[0], ">i4"),
        array_fields(votes.rows[entries], starts - starts[0], ">i4"),
        sparse_fields(by_fold, places, len(codes)),
    )


def _definition(predictor: Predictor, ids: Sequence[int]) -> dict[str, Any]:
    counts, weights = predictor.counts, predictor.weights.T
    terms = list(dict.fromkeys(term for source in counts.sources for term in source))
    by_source = weights[OWN_FEATURES:].reshape(len(counts.sources), len(counts.levels), FOLDS)
    definition = {
        "rows": int(counts.rows[1:].sum()),
        "size": counts.target.size,
        "terms": [
            {
                "column_id": ids[term.column],
                "size": term.size,
                "cuts": None if term.cuts is None else term.cuts.tolist(),
                "period": term.period,
            }
            for term in terms
        ],
        "sources": [
            {"terms": [terms.index(term) + 1 for term in source], "weights": own.tolist()}
            for source, own in zip(counts.sources, by_source, strict=True)
        ],
        "share_weights": weights[0].tolist(),
    }
    if (regression := counts.regression) is None:
        return definition | {
            "new_rows": int(counts.rows[NEW]),
            "new_weights": weights[1].tolist(),
            "total_share": float(counts.shares.sum()),
            "commonest": int(counts.rows[1:].argmax()) + 1,
        }
    assert counts.target.cuts is not None
    assert predictor.centres is not None
    return definition | {
        "cuts": counts.target.cuts.tolist(),
        "bucket_rows": counts.rows[1:].tolist(),
        "centres": predictor.centres[1:].tolist(),
        "estimate_weights": weights[1].tolist(),
        "intercepts": regression.intercepts.tolist(),
        "slopes": [
            {
                "column_id": ids[slope.column],
                "low": slope.low,
                "high": slope.high,
                "centre": slope.centre,
                "factors": slope.factors.tolist(),
            }
            for slope in regression.slopes
        ],
        "spread": regression.spread,
        "blend": predictor.blend,
    }
