"""The lines of a result, a batch at a time, each with its reason in words."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from sqldi.engines.matching.lists import Listed
from sqldi.model.arrays import Integers, Tokens, as_tokens
from sqldi.model.matching.comparing import Level
from sqldi.model.matching.matcher import NONE, Matches

_BATCH_ROWS = 20_000
_VERDICTS = {
    "same": (Level.EQUAL,),
    "close": (Level.CLOSE, Level.SIMILAR),
    "partly alike": (Level.PARTLY,),
    "different": (Level.REMOTE, Level.DIFFERENT),
    "blank": (Level.MISSING,),
}


def result_lines(
    lists: Sequence[Listed],
    fields: Sequence[str],
    matches: Matches,
    advance: Callable[[float], None],
) -> Iterator[pa.RecordBatch]:
    """The columns are in the order of the result's."""
    keys = pa.concat_arrays([each.keys for each in lists])
    names = as_tokens([each.relation.name for each in lists])
    sides = np.repeat(np.arange(len(lists), dtype=np.int8), [len(each.keys) for each in lists])
    counts = [each.counts for each in lists if each.counts is not None]
    usual = _usual(keys, np.concatenate(counts), matches.clusters) if counts else None

    @lru_cache(_BATCH_ROWS)
    def agreement(levels: bytes) -> str:
        listed = {
            verdict: [name for name, level in zip(fields, levels, strict=True) if level in its]
            for verdict, its in _VERDICTS.items()
        }
        return "; ".join(f"{word}: {', '.join(its)}" for word, its in listed.items() if its)

    def reason(row: int) -> str:
        if matches.is_decided[row]:
            return "a person decided that they are the same"
        if matches.best[row] == NONE:
            return "nothing like it was found"
        return agreement(matches.levels[row].tobytes())

    for start in range(0, len(keys), _BATCH_ROWS):
        advance(start / len(keys))
        some = slice(start, start + _BATCH_ROWS)
        best = matches.best[some]
        columns = [
            names.take(sides[some]),
            keys[some],
            pa.array(matches.clusters[some]),
            names.take(pa.array(sides[best], mask=best == NONE)),
            keys.take(pa.array(best, mask=best == NONE)),
            pa.array(matches.probabilities[some].astype(np.float64).round(6)),
            as_tokens([reason(row) for row in range(start, start + len(best))]),
            *([] if usual is None else [keys.take(usual[some])]),
        ]
        yield pa.record_batch(columns, names=[str(n) for n in range(len(columns))])


def _usual(keys: Tokens, counts: Integers, clusters: Integers) -> Integers:
    """For each line, the line of its cluster's commonest spelling. Both lists' rows count."""
    spellings = keys.dictionary_encode().indices.to_numpy()
    order = np.lexsort((-np.bincount(spellings, counts)[spellings], clusters))
    return order[np.searchsorted(clusters[order], clusters)]
