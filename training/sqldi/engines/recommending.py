"""The passes that make a version's recommenders. A refresh runs all of them again."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from sqldi.engines.engine import Collected, Dataset, Engine, OnProgress
from sqldi.engines.folding import FoldedModel
from sqldi.engines.progress import Phase, Tracker
from sqldi.engines.spill import Spill
from sqldi.model.arrays import Batch, Encoded, Integers, Tokens, find_tokens
from sqldi.model.counts import TokenCounts
from sqldi.model.kinds import Column
from sqldi.model.kinds.categorical import CategoricalColumn
from sqldi.model.recommendation.choosing import (
    LEAST_PARTNERS,
    MOST_PAIRS,
    Labels,
    is_worth_storing,
    likely_pairs,
)
from sqldi.model.recommendation.neighbors import neighbor_weights
from sqldi.model.vocabulary import ColumnVocabulary, Vocabulary
from sqldi.options import TrainOptions
from sqldi.pg.relation import SourceColumn
from sqldi.source.snapshot import Source
from sqldi.store.recommenders import Columns, holding_tuples, item_tuples, neighbor_tuples

# The tokens of two columns in some rows, side by side. They may repeat, and may be NULL.
TokenPairs: TypeAlias = tuple[Tokens, Tokens]
_Places: TypeAlias = tuple[Integers, Integers]


def recommenders(
    rows: Dataset[Encoded],
    folded: FoldedModel,
    sources: Mapping[str, SourceColumn],
    vocabulary: Vocabulary,
    options: TrainOptions,
    tracker: Tracker,
) -> Iterator[tuple[str, bytes]]:
    """Yield pieces of parts, for those of the table's own columns that look like who has what."""
    tried = likely_pairs(
        [
            Labels(c.column_id, sources[c.column.name].facts, c.totals.tokens, c.totals.rows)
            for c in folded.columns
            if c.column.has_labels and c.column.name in sources
        ],
        width=sum(c.column.name in sources for c in folded.columns),
    )
    if tried:
        tracker.begin(Phase.RECOMMEND)
    entries, stored = {entry.column.name: entry for entry in vocabulary.columns}, 0
    for done, (first, second) in enumerate(tried):
        own = entries.get(first.facts.name), entries.get(second.facts.name)
        pairs = rows.map(partial(_pairs_in, *own))
        on_progress = tracker.part(done / len(tried), (done + 1) / len(tried))
        columns = first.column_id, second.column_id
        stored += yield from pair_parts(pairs, columns, options, on_progress, LEAST_PARTNERS)
        if stored == MOST_PAIRS:
            return


def followed_pairs(
    engine: Engine,
    source: Source,
    columns: Sequence[Column],
    vocabulary: Vocabulary,
    on_progress: OnProgress,
) -> dict[Columns, Dataset[TokenPairs]]:
    """Read all that each key has of the things that its children name. Its cells hold only some."""
    key = next((column for column in columns if column.is_key), None)
    if key is None or source.related is None:
        return {}
    followed, found = source.related.followed, {}
    things = [
        entry
        for entry, filled in zip(vocabulary.columns, vocabulary.filled_rows, strict=True)
        if entry.column.has_shares
        and followed[entry.column.name].steps[-1].is_down
        and is_worth_storing(len(entry.rows), int(entry.rows.sum()), filled)
    ]
    for entry in sorted(things, key=lambda each: -each.rows.sum())[:MOST_PAIRS]:
        bag = entry.column
        single = CategoricalColumn(bag.name, null_tokens=bag.null_tokens, branch=bag.branch)
        pairs = engine.read(source, [key, single]).map(_key_and_value).kept()
        pairs.map(len).add_up(Collected[int], partial(_still, on_progress, 1))
        found[columns.index(key) + 1, columns.index(bag) + 1] = pairs
    return found


def followed_recommenders(
    followed: Mapping[Columns, Dataset[TokenPairs]], options: TrainOptions, tracker: Tracker
) -> Iterator[tuple[str, bytes]]:
    if followed:
        tracker.begin(Phase.RECOMMEND)
    for done, (columns, pairs) in enumerate(followed.items()):
        on_progress = tracker.part(done / len(followed), (done + 1) / len(followed))
        yield from pair_parts(pairs, columns, options, on_progress)


def pair_parts(
    pairs: Dataset[TokenPairs],
    columns: Columns,
    options: TrainOptions,
    on_progress: OnProgress,
    least_partners: float = 0,
) -> Generator[tuple[str, bytes], None, bool]:
    """Yield pieces of parts that recommend each of two columns to the other. Return if it did.

    It does not if there are no pairs, if their distinct tokens do not fit in memory, or if a
    column's tokens have fewer than `least_partners` on average. `pairs` is read twice.
    """
    budget = options.budget()
    pairs = pairs.map(_complete)
    start = partial(_SideCounts, budget.counting_bytes)
    counts = pairs.add_up(start, partial(_still, on_progress, 0))
    if not counts.rows or not counts.sides:
        return False
    tokens = [side.counted().tokens for side in counts.sides]
    places = pairs.map(partial(_places_of, *tokens)).kept()
    shares = -(-counts.rows // budget.interactions)
    try:
        for side in (0, 1):
            with closing(_Recommender(tokens[side], tokens[1 - side])) as recommender:
                count = min(shares, len(tokens[side]))
                for share in range(count):
                    some = places.map(partial(_share_of, side, share, count))
                    total = some.add_up(Collected[_Places], partial(_still, on_progress, side / 2))
                    recommender.add(total.items, slice(share, None, count))
                if recommender.holders.sum() < least_partners * max(map(len, tokens)):
                    return False
                for done, piece in recommender.parts(columns[side], columns[1 - side], options):
                    yield piece
                    on_progress((side + done) / 2)
    finally:
        places.discard()
    return True


class _SideCounts:
    """The tokens of both columns. `sides` is emptied when they outgrow their room."""

    def __init__(self, room: int, _partition: int) -> None:
        self.rows = 0
        self.sides = [TokenCounts(), TokenCounts()]
        self._room = room

    def add(self, pairs: TokenPairs) -> None:
        self.rows += len(pairs[0])
        for side, tokens in zip(self.sides, pairs, strict=False):
            side.add(tokens)
        self._keep_if(True)

    def merge(self, other: Self) -> None:
        self.rows += other.rows
        for side, theirs in zip(self.sides, other.sides, strict=False):
            side.merge(theirs)
        self._keep_if(bool(other.sides))

    def _keep_if(self, is_complete: bool) -> None:
        if not is_complete or sum(side.peak_bytes for side in self.sides) > self._room:
            self.sides = []


class _Recommender:
    """One direction. Its holdings wait on disk, in shares of holders that each fit in memory."""

    def __init__(self, holder_tokens: Tokens, item_tokens: Tokens) -> None:
        self.holders = np.zeros(len(item_tokens), np.int64)
        self._holder_tokens, self._item_tokens = holder_tokens, item_tokens
        self._shares = Spill[tuple[slice, sp.csr_array]]()

    def add(self, pieces: list[_Places], share: slice) -> None:
        lines, items = (np.concatenate(side) for side in zip(*pieces, strict=True))
        pieces.clear()
        shape = len(range(len(self._holder_tokens))[share]), len(self.holders)
        holdings = sp.csr_array((np.ones(len(lines), bool), (lines, items)), shape)
        self.holders += np.bincount(holdings.indices, minlength=len(self.holders))
        self._shares.append((share, holdings))

    def parts(
        self, holder_id: int, item_id: int, options: TrainOptions
    ) -> Iterator[tuple[float, tuple[str, bytes]]]:
        """Yield each piece with the share of the work that is done."""
        order = np.argsort(-self.holders, kind="stable")
        codes = np.argsort(order).astype(np.int32)
        tokens = self._item_tokens.take(order)
        for piece in item_tuples((item_id, holder_id), tokens, self.holders[order]):
            yield 0, piece
        for share, holdings in self._shares.read():
            holdings.indices, holdings.has_sorted_indices = codes[holdings.indices], False
            holdings.sort_indices()
            for piece in holding_tuples((holder_id, item_id), self._holder_tokens[share], holdings):
                yield 0, piece
            # The weights are learned from the first share alone.
            if share.start == 0:
                sample, exact = holdings.astype(np.float32), options.budget().exact_items
                for first, lines in neighbor_weights(sample, exact, options.seed):
                    yield first / len(order), neighbor_tuples((item_id, holder_id), first, lines)

    def close(self) -> None:
        self._shares.close()


def _still(on_progress: OnProgress, share: float, _share_of_pass: float) -> None:
    """A short pass does not move the run on, but may hear that it is cancelled."""
    on_progress(share)


def _key_and_value(batch: Batch) -> TokenPairs:
    return batch.keys, batch.values[0]


def _pairs_in(
    first: ColumnVocabulary | None, second: ColumnVocabulary | None, rows: Encoded
) -> TokenPairs:
    return _tokens_in(first, rows), _tokens_in(second, rows)


def _tokens_in(entry: ColumnVocabulary | None, rows: Encoded) -> Tokens:
    """The key has no entry."""
    if entry is None:
        return rows.keys
    cells = rows.tokens[:, entry.span].tocoo()
    places = np.full(cells.shape[0], -1)
    places[cells.row] = cells.col
    return entry.tokens.take(pa.array(places, mask=places < 0))


def _complete(pairs: TokenPairs) -> TokenPairs:
    has_both = pc.and_(pairs[0].is_valid(), pairs[1].is_valid())
    first, second = (tokens.filter(has_both).cast(pa.large_string()) for tokens in pairs)
    return first, second


def _places_of(first: Tokens, second: Tokens, pairs: TokenPairs) -> _Places:
    places = []
    for tokens, among in zip(pairs, (first, second), strict=True):
        encoded = tokens.dictionary_encode()
        places.append(find_tokens(encoded.dictionary, among)[encoded.indices.to_numpy()])
    # A view may give other values when it is read again.
    is_known = np.minimum(*places) >= 0
    return places[0][is_known].astype(np.int32), places[1][is_known].astype(np.int32)


def _share_of(side: int, share: int, shares: int, places: _Places) -> _Places:
    """Return the pairs of one share's holders, who are numbered within it."""
    lines, remainders = np.divmod(places[side], shares)
    return lines[remainders == share], places[1 - side][remainders == share]
