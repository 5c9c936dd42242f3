"""Whether two values of one column are spellings of one name. No other column can tell.

So it goes by rules: a slip is allowed, a long name may be cut short, and different digits speak
against a pair. A model can join a name to one with added words, if both are used alike.
"""

import numpy as np
import pyarrow.compute as pc

from sqldi.model.arrays import Doubles
from sqldi.model.matching.comparing import FieldValues, Level, edits
from sqldi.model.matching.pairs import RowPairs
from sqldi.model.matching.variants import judged_texts, only_adds_words

# Words that one spelling of a firm's name has and another lacks.
_OPTIONAL = (
    "the|and|ltd|limited|inc|incorporated|corp|corporation|co|company|plc|llc|llp|gmbh|ag|sa|bv|pty"
)
# One slip in a name of this many letters is as likely to make another name. Two need more.
_LETTERS_FOR_ONE_SLIP, _LETTERS_FOR_TWO = 5.5, 14
_SHORTEST_CUT = 12


def odds_of_names(pairs: RowPairs, values: FieldValues) -> Doubles:
    """Return log odds. `values` has a row for each of the pairs' rows."""
    texts = values.texts().fill_null("")
    cores = pc.replace_substring_regex(texts, rf"\b({_OPTIONAL})\b| ", "")
    cores = pc.if_else(pc.equal(cores, ""), texts, cores)
    digits = pc.replace_substring_regex(texts, r"\PN+", "").dictionary_encode().indices.to_numpy()
    first, second = pairs.ends
    lengths = pc.utf8_length(cores).to_numpy()[pairs.ends]
    shorter, longer = lengths.min(axis=0), lengths.max(axis=0)

    odds: Doubles = 20 * (pairs.similarities[0].astype(np.float64) - 0.88)
    slips = edits(cores, first, second)
    by_slips = np.select(
        [slips == 1, slips == 2],
        [
            np.minimum(longer - _LETTERS_FOR_ONE_SLIP, 2),
            np.minimum(longer - _LETTERS_FOR_TWO, -0.2),
        ],
        -np.inf,
    )
    np.maximum(odds, by_slips, out=odds)
    # A narrow field cuts a long name short.
    for pair in np.flatnonzero((shorter >= np.maximum(_SHORTEST_CUT, 0.75 * longer)) & (odds > -6)):
        cut, whole = sorted((cores[row].as_py() for row in pairs.ends[:, pair].tolist()), key=len)
        odds[pair] = max(odds[pair], 1) if whole.startswith(cut) else odds[pair]
    if pairs.usage is not None:
        # Rivals and branches are used alike too, so use speaks only for a name with added words.
        # It speaks only against other pairs, as a rare spelling's few rows may be unusual.
        near = np.flatnonzero((odds > -5) & (pairs.usage != 0) & (shorter > 0))
        adds_words = judged_texts(values, pairs.ends[:, near], only_adds_words)
        by_usage = 3 * (pairs.usage[near] - 0.4)
        odds[near] += np.where(adds_words == (by_usage > 0), by_usage, 0)
    # Among many values that are as near, such as codes, being near says little.
    np.minimum(odds, 25 * (pairs.standing - 0.1), out=odds)
    odds[digits[first] != digits[second]] -= 4
    odds[slips == 0] = 3.5
    odds[pairs.levels[0] == Level.EQUAL] = 40
    return odds
