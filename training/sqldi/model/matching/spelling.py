"""Strings as sparse vectors of their words, and of the triples of bytes in them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from sqldi.model.arrays import Integers, Tokens, Vectors, token_matrix

_GRAM_BITS = 20
_STRINGS_AT_ONCE = 20_000
_ENTRIES_AT_ONCE = 4_000_000
_BLANK = ord(" ")


def normalized(texts: Tokens) -> Tokens:
    """Drop case, accents and punctuation, so that LC-52 is lc52. NULL where nothing is left."""
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    texts = pc.replace_substring_regex(texts, r"[\x{300}-\x{36f}'\x{2019}./-]", "")
    texts = pc.utf8_trim(pc.replace_substring_regex(texts, r"[^\pL\pM\pN]+", " "), " ")
    return pc.if_else(pc.equal(texts, ""), None, texts)


def grams(texts: Tokens) -> sp.csr_array:
    pieces = (texts[at : at + _STRINGS_AT_ONCE] for at in range(0, len(texts), _STRINGS_AT_ONCE))
    return stacked(map(_grams, pieces), pc.sum(pc.binary_length(texts)).as_py() or 0)


def stacked(pieces: Iterable[sp.csr_array], most_entries: int) -> sp.csr_array:
    """Unlike vstack, this never holds the pieces beside the whole."""
    data, indices = np.empty(most_entries, np.float32), np.empty(most_entries, np.int32)
    starts, filled = [np.zeros(1, np.int32)], 0
    for piece in pieces:
        data[filled : filled + piece.nnz], indices[filled : filled + piece.nnz] = (
            piece.data,
            piece.indices,
        )
        starts.append((piece.indptr[1:] + filled).astype(np.int32))
        filled += piece.nnz
    data.resize(filled, refcheck=False)
    indices.resize(filled, refcheck=False)
    lines = np.concatenate(starts)
    return sp.csr_array((data, indices, lines), shape=(len(lines) - 1, piece.shape[1]))


def _grams(texts: Tokens) -> sp.csr_array:
    blank, nothing = (pa.scalar(each, pa.large_string()) for each in (" ", ""))
    padded = pc.binary_join_element_wise(blank, texts.fill_null(""), blank, nothing)
    starts = np.frombuffer(padded.buffers()[1], np.int64, len(texts) + 1)
    data = np.frombuffer(padded.buffers()[2], np.uint8, starts[-1]).astype(np.uint32)
    middles = np.flatnonzero(data != _BLANK)
    triples = data[middles - 1] << 16 | data[middles] << 8 | data[middles + 1]
    hashes = (triples * np.uint32(2_654_435_761)) >> (32 - _GRAM_BITS)
    return _counted(hashes, np.diff(np.searchsorted(middles, starts)), 1 << _GRAM_BITS)


def words(texts: Tokens) -> sp.csr_array:
    texts = pc.utf8_trim_whitespace(texts)
    lists = pc.utf8_split_whitespace(pc.if_else(pc.equal(texts, ""), None, texts))
    found = lists.flatten().dictionary_encode()
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return _counted(found.indices.to_numpy().copy(), lengths, max(len(found.dictionary), 1))


def _counted(features: Integers, lengths: Integers, width: int) -> sp.csr_array:
    matrix = token_matrix(features, lengths, width)
    matrix.sum_duplicates()
    return matrix


def frequencies(matrix: sp.csr_array) -> NDArray[np.int32]:
    total = np.zeros(matrix.shape[1], np.int32)
    np.add.at(total, matrix.indices, np.int32(1))
    return total


def weighted(matrix: sp.csr_array) -> sp.csr_array:
    """Weigh each feature by its rarity, and give each line the length 1. In place."""
    rarity = 1 + np.log((1 + matrix.shape[0]) / (1 + frequencies(matrix)), dtype=np.float32)
    for at in range(0, matrix.shape[0], _STRINGS_AT_ONCE):
        starts = matrix.indptr[at : at + _STRINGS_AT_ONCE + 1]
        some = slice(starts[0], starts[-1])
        weights = (1 + np.log(matrix.data[some])) * rarity[matrix.indices[some]]
        owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        matrix.data[some] = weights / np.sqrt(np.bincount(owners, weights**2))[owners]
    return matrix


def cosines(matrix: sp.csr_array, first: Integers, second: Integers) -> Vectors:
    found = np.zeros(len(first), np.float32)
    step = _ENTRIES_AT_ONCE * matrix.shape[0] // (matrix.nnz + matrix.shape[0])
    for at in range(0, len(first), step):
        some = slice(at, at + step)
        found[some] = matrix[first[some]].multiply(matrix[second[some]]).sum(axis=1)
    return found
