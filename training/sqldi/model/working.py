"""Working vectors: one for each token but the keys, such that a row's vector is their sum."""

import numpy as np

from sqldi.model.arrays import Doubles, Integers, TokenMatrix, Vectors
from sqldi.model.cooccurrence import count_pairs, factorize, positive_pmi
from sqldi.model.vocabulary import Vocabulary

_START_LENGTH = 2
# How far a bucket blends with its neighbours, as a share of its column's buckets.
_SMOOTHING_WIDTH = 0.15
# Full whitening, -0.5, would lift noise as high as structure.
_WHITENING_EXPONENT = -0.3
_WHITENING_FLOOR = 0.01
# Centring can leave only rounding error, which must not be scaled up into a direction.
_NEGLIGIBLE_LENGTH = 1e-6


def sampled_rows(sample: TokenMatrix) -> Integers:
    """Return each token's rows in the sample; 1 for a token that the sample missed."""
    return np.maximum(np.bincount(sample.indices, minlength=sample.shape[1]), 1)


def start_vectors(vocabulary: Vocabulary, sample: TokenMatrix, rank: int, seed: int) -> Vectors:
    vectors = factorize(positive_pmi(count_pairs(sample), sample.shape[0]), rank, seed)
    _centre(vectors, vocabulary, sampled_rows(sample))
    _scale_to(vectors, _START_LENGTH)
    return vectors


def weigh_and_smooth(learned: Vectors, vocabulary: Vocabulary) -> Vectors:
    """Give rare tokens more say in their rows, and make neighbouring buckets alike."""
    vectors = learned.copy()
    _centre(vectors, vocabulary, vocabulary.token_rows)
    _scale_to(vectors, np.sqrt(np.log1p(vocabulary.source_rows / vocabulary.token_rows)))
    for column in vocabulary.columns:
        if column.buckets is not None and len(column.rows) > 2:
            vectors[column.span] = _blending(len(column.rows)) @ vectors[column.span]
    _centre(vectors, vocabulary, vocabulary.token_rows)
    return vectors


def second_moments(rows: TokenMatrix, vectors: Vectors) -> Doubles:
    """Return R'R for the vectors R of these rows. The moments of several batches add up."""
    row_vectors = rows @ vectors
    moments: Doubles = (row_vectors.T @ row_vectors).astype(np.float64)
    return moments


def whiten(vectors: Vectors, moments: Doubles, row_count: int) -> Vectors:
    """Damp the directions in which rows vary most, so that they do not drown the others."""
    variances, axes = np.linalg.eigh(moments / row_count)
    variances = np.maximum(variances, 0)
    gains = (variances + _WHITENING_FLOOR * variances.mean() + 1e-12) ** _WHITENING_EXPONENT
    whitened: Vectors = vectors @ ((axes * gains) @ axes.T).astype(np.float32)
    return whitened


def _centre(vectors: Vectors, vocabulary: Vocabulary, token_rows: Integers) -> None:
    for column in vocabulary.columns:
        weights = token_rows[column.span]
        if len(weights):
            vectors[column.span] -= (weights / weights.sum()) @ vectors[column.span]


def _scale_to(vectors: Vectors, lengths: Doubles | float) -> None:
    current = np.linalg.norm(vectors, axis=1)
    vectors *= (lengths / np.where(current > _NEGLIGIBLE_LENGTH, current, np.inf))[:, None]


def _blending(buckets: int) -> Doubles:
    places = np.arange(buckets)
    weights = np.exp(-np.abs(places[:, None] - places) / (_SMOOTHING_WIDTH * buckets))
    blending: Doubles = weights / weights.sum(axis=1, keepdims=True)
    return blending
