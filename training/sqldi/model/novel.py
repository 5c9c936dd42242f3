"""Vectors for the tokens that have learned none, so that a new value makes its row unusual.

Each is a hash of its token. Scoring makes the same one for a token that it cannot find.
"""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256

import numpy as np

from sqldi.model.arrays import NEGLIGIBLE_LENGTH, Doubles, Integers
from sqldi.model.kinds import Column
from sqldi.model.vocabulary import ColumnVocabulary, Vocabulary
from sqldi.model.working import Hashed, Working

_DIGEST_BYTES = 32
_TOKENS_AT_ONCE = 65_536
# A new value is longer than this share of its column's values would be, if they had one row.
_LENGTH_QUANTILE = 0.9


def with_novel_vectors(
    working: Working, vocabulary: Vocabulary, ids: Mapping[Column, int]
) -> tuple[Working, dict[Column, float]]:
    """Return vectors for all tokens, and each column's scale for the novel ones."""
    dimensions = working.vectors.shape[1]
    lengths = np.linalg.norm(working.vectors, axis=1).astype(np.float64)
    row_length = np.sqrt(
        vocabulary.token_rows[working.numbers] @ lengths**2 / vocabulary.source_rows
    )
    is_novel = np.ones(len(vocabulary), bool)
    is_novel[working.numbers] = False
    numbers = np.flatnonzero(is_novel)
    signs = np.empty((len(numbers), min(-(-dimensions // 8), _DIGEST_BYTES)), np.uint8)
    sizes = np.empty(len(numbers), np.float32)

    novelties = {}
    follows = any(entry.column.is_related for entry in vocabulary.columns)
    for entry in vocabulary.columns:
        learned, length = working.within(entry.span), row_length
        if follows:
            # Columns then have weights that were learned, which a new value must not overrule.
            squares = np.square(learned.vectors, dtype=np.float64).sum(axis=1)
            length = np.sqrt(entry.rows[learned.numbers] @ squares / max(entry.rows.sum(), 1))
            length = max(length, 2 * NEGLIGIBLE_LENGTH)
        novelty = _novelty(entry, learned, length, vocabulary.source_rows)
        novelties[entry.column] = novelty
        first, end = np.searchsorted(numbers, [entry.span.start, entry.span.stop])
        for start in range(first, end, _TOKENS_AT_ONCE):
            some = slice(start, min(start + _TOKENS_AT_ONCE, end))
            places = numbers[some] - entry.span.start
            digests = b"".join(
                sha256(f"{ids[entry.column]}:{token}".encode()).digest()
                for token in entry.tokens.take(places).to_pylist()
            )
            bits = np.frombuffer(digests, np.uint8).reshape(-1, _DIGEST_BYTES)
            signs[some] = bits[:, : signs.shape[1]]
            rarity = _rarity(entry.rows[places], vocabulary.source_rows)
            sizes[some] = novelty * rarity / np.sqrt(dimensions)
    return replace(working, novel=Hashed(numbers, signs, sizes)), novelties


def _rarity(rows: Integers | int, source_rows: int) -> Doubles:
    rarity: Doubles = np.sqrt(np.log1p(source_rows / np.maximum(rows, 1)))
    return rarity


def _novelty(
    entry: ColumnVocabulary, learned: Working, row_length: float, source_rows: int
) -> float:
    """A new value is like the rarest. Where it is a surprise, it also outweighs a usual row.

    The novel vector shrinks as a refresh finds the value in more rows.
    """
    scales = np.linalg.norm(learned.vectors, axis=1) / _rarity(
        entry.rows[learned.numbers], source_rows
    )
    like_the_rarest = np.quantile(scales, _LENGTH_QUANTILE) if len(scales) else 0.0
    # Good and Turing: a next row has a new value about as often as a row has one of its own.
    # That does not hold for buckets, which also take in the values near them.
    lone_rows = 0 if entry.column.has_buckets else np.count_nonzero(entry.rows == 1)
    chance = min((lone_rows + 1) / (source_rows + 1), 1)
    surprise = -np.log(chance) / np.log1p(source_rows)
    # Rows that are all alike have no length.
    length = row_length if row_length > NEGLIGIBLE_LENGTH else 1.0
    like_a_row = length * np.sqrt(entry.column.weight * surprise) / _rarity(1, source_rows)
    return float(np.float32(np.hypot(like_the_rarest, entry.column.novel_oddness * like_a_row)))
