"""From a sample of rows to working vectors. This part runs on one machine, whatever the engine."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from sqldi.engines.engine import Dataset
from sqldi.engines.progress import Phase, Tracker, reported
from sqldi.model.arrays import Encoded, TokenMatrix, Vectors, presence
from sqldi.model.balance import balance
from sqldi.model.budget import Budget
from sqldi.model.cooccurrence import factorize, positive_pmi
from sqldi.model.sample import RowSample, sampled, split_long_rows, token_counts
from sqldi.model.vocabulary import Vocabulary
from sqldi.model.working import (
    Working,
    apply_weights,
    only_tokens,
    start_vectors,
    stress_odd_tokens,
    weigh_and_smooth,
    whiten,
)
from sqldi.options import TrainOptions
from sqldi.threads import map_in_order

_LONGEST_PAIRED_ROW = 64
# Enough to tell in which directions rows vary.
_WHITENING_ROWS = 65_000


def learn(
    encoded: Dataset[Encoded], whole: Vocabulary, options: TrainOptions, tracker: Tracker
) -> Working:
    budget = options.budget()
    numbers = whole.most_frequent(budget.learned_tokens)
    vocabulary = whole.subset(numbers)
    share = budget.sample_tokens / int(whole.token_rows.sum())
    start = partial(RowSample, share, options.seed)
    sample = only_tokens(encoded.add_up(start, tracker.advance).rows(), numbers)
    rng = np.random.default_rng([options.seed, 2])

    # BLAS threads slow these small products down, most of all when the cores are busy.
    with threadpool_limits(1):
        pieces = split_long_rows(presence(sample), _LONGEST_PAIRED_ROW, rng)
        vectors = _factorize(vocabulary, pieces, options.seed, budget, tracker)
        if options.epochs:
            vectors = _refine(vectors, pieces, options, tracker)
        del pieces

        tracker.begin(Phase.FOLD)
        weigh_and_smooth(vectors, vocabulary, rng)
        rows = sampled(sample, _WHITENING_ROWS / max(sample.shape[0], 1), rng)
        vectors = stress_odd_tokens(whiten(vectors, rows), vocabulary, rows)
        return Working(numbers, apply_weights(balance(vectors, vocabulary, rows), vocabulary))


def _factorize(
    vocabulary: Vocabulary, rows: TokenMatrix, seed: int, budget: Budget, tracker: Tracker
) -> Vectors:
    def map_blocks(
        score: Callable[[slice], sp.csr_array], blocks: list[slice]
    ) -> Iterator[sp.csr_array]:
        scored = map_in_order(score, blocks, budget.parallel_batches)
        return reported(scored, len(blocks), tracker.part(0, 0.5))

    tracker.begin(Phase.FACTORIZE)
    pmi = positive_pmi(rows, budget.pairs, seed, map_blocks)
    vectors = factorize(pmi, budget.dimensions - 1, seed, budget.threads)
    return start_vectors(vectors, vocabulary, token_counts(rows))


def _refine(
    vectors: Vectors, rows: TokenMatrix, options: TrainOptions, tracker: Tracker
) -> Vectors:
    tracker.begin(Phase.SKIPGRAM)
    from sqldi.model.skipgram import refine  # gensim is slow to import.

    return refine(
        vectors,
        rows,
        token_counts(rows),
        epochs=options.epochs,
        seed=options.seed,
        threads=options.thread_count(),
        on_progress=tracker.advance,
    )
