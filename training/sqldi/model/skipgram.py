"""Refining token vectors with gensim's skip-gram, where a row is a sentence."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from gensim.models import Word2Vec
from numpy.typing import NDArray

from sqldi.model.arrays import Integers, TokenMatrix, Vectors
from sqldi.model.sample import split_long_rows, thinned

_NEGATIVE_SAMPLES = 5
_FIRST_RATE = 0.1
_LAST_RATE = 0.0001
# Tokens with many more rows than this are mostly skipped: they are learned early, and costly.
_SUBSAMPLING_ROWS = 100
# gensim is called on a round of rows at a time. That bounds the Python lists which it needs, and
# the work that its threads go on with after an interrupt.
_ROUND_TOKENS_PER_THREAD = 500_000
_ROUND_PAIRS_PER_THREAD = 2_000_000
# Where rows are long and their tokens rare, sentences are cut shorter to stay near this.
_PAIRS_PER_EPOCH = 30_000_000
_SHORTEST_CUT = 4
# With fewer, threads mostly wait for the vectors that another has just written.
_TOKENS_PER_THREAD = 5_000
# Few tokens are learned from few pairs, however many rows they have. Each epoch draws its own rows.
_ENOUGH_PAIRS_PER_TOKEN = 250
_ALWAYS_AFFORDED_PAIRS = 500_000


def refine(
    vectors: Vectors,
    sample: TokenMatrix,
    token_rows: Integers,
    *,
    epochs: int,
    seed: int,
    threads: int,
    on_progress: Callable[[float], None],
) -> Vectors:
    """Return the output vectors of a skip-gram model whose two layers both start as `vectors`."""
    longest_row = int(np.diff(sample.indptr).max(initial=0))
    if longest_row < 2:
        return vectors
    threads = min(threads, len(vectors) // _TOKENS_PER_THREAD + 1)
    model = Word2Vec(
        vector_size=vectors.shape[1],
        sg=1,
        window=longest_row,
        shrink_windows=False,
        negative=_NEGATIVE_SAMPLES,
        sample=0,
        min_count=1,
        workers=threads,
        seed=seed,
    )
    words = np.arange(len(vectors)).astype(str).astype(object)
    model.build_vocab_from_freq(dict(zip(words, token_rows.tolist(), strict=True)))
    slots = np.argsort(np.array(model.wv.index_to_key, dtype=np.int64))
    model.wv.vectors[slots] = model.syn1neg[slots] = vectors

    rng = np.random.default_rng(seed)
    rarity = _SUBSAMPLING_ROWS / token_rows
    keep_probability = np.minimum(np.sqrt(rarity) + rarity, 1)
    longest, pairs = _sentence_limit(sample @ keep_probability.astype(np.float32), longest_row)
    share = min(max(_ENOUGH_PAIRS_PER_TOKEN * len(vectors), _ALWAYS_AFFORDED_PAIRS) / pairs, 1)
    work = max(sample.nnz / _ROUND_TOKENS_PER_THREAD, pairs / _ROUND_PAIRS_PER_THREAD)
    rounds_per_epoch = math.ceil(share * work / threads)
    rounds = epochs * rounds_per_epoch
    rates = np.linspace(_FIRST_RATE, _LAST_RATE, rounds + 1)
    for done, rows in enumerate(_shuffled(sample, share, epochs, rounds_per_epoch, rng)):
        # Thinned here rather than in gensim, so that only kept tokens become Python objects.
        kept = split_long_rows(thinned(rows, keep_probability, rng), longest, rng)
        if sentences := _sentences(kept, words):
            model.min_alpha_yet_reached = _FIRST_RATE  # Or gensim warns of a restarted schedule.
            model.train(
                sentences,
                total_examples=len(sentences),
                epochs=1,
                start_alpha=rates[done],
                end_alpha=rates[done + 1],
            )
        on_progress((done + 1) / rounds)
    refined: Vectors = model.syn1neg[slots]
    return refined


def _sentence_limit(lengths: Vectors, longest: int) -> tuple[int, float]:
    """Return the longest sentence that an epoch can afford, and the pairs that it then has."""
    while True:
        pairs = float(np.sum(lengths * np.minimum(lengths, longest), dtype=np.float64))
        if pairs <= _PAIRS_PER_EPOCH or longest <= _SHORTEST_CUT:
            return longest, pairs
        longest -= 1


def _shuffled(
    sample: TokenMatrix, share: float, epochs: int, rounds_per_epoch: int, rng: np.random.Generator
) -> Iterator[TokenMatrix]:
    for _ in range(epochs):
        drawn = rng.permutation(sample.shape[0])[: math.ceil(share * sample.shape[0])]
        for chosen in np.array_split(drawn, rounds_per_epoch):
            yield sample[chosen]


def _sentences(rows: TokenMatrix, words: NDArray[np.object_]) -> list[list[str]]:
    bounds = rows.indptr
    has_pair = np.diff(bounds) > 1
    text = words[rows.indices].tolist()
    spans = map(slice, bounds[:-1][has_pair].tolist(), bounds[1:][has_pair].tolist())
    return list(map(text.__getitem__, spans))
