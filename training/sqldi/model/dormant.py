"""The working vectors of values that a refresh has not found, kept for when they come back."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from sqldi.model.arrays import Integers, Tokens, Vectors, find_tokens

DIGEST = np.dtype("S16")


@dataclass(frozen=True)
class Dormant:
    """Of one column. A value is known only by a digest, because it may have been deleted."""

    digests: NDArray[np.bytes_]
    vectors: Vectors


def carry_over(
    tokens: Tokens, former: Tokens, vectors: Vectors, dormant: Dormant
) -> tuple[Integers, Vectors, Dormant]:
    """Return the places of those tokens that have a vector, their vectors, and all the others."""
    places = find_tokens(former, tokens)
    gone = np.flatnonzero(places < 0)
    found = np.full(len(dormant.digests), -1)
    new = np.setdiff1d(np.arange(len(tokens)), places)
    if len(found):
        _, in_dormant, in_new = np.intersect1d(
            dormant.digests, _digests(tokens.take(new)), return_indices=True
        )
        found[in_dormant] = new[in_new]
    left = Dormant(
        np.concatenate([_digests(former.take(gone)), dormant.digests[found < 0]]),
        np.concatenate([vectors[gone], dormant.vectors[found < 0]]),
    )
    places = np.concatenate([places, found])
    present = np.argsort(places)[np.count_nonzero(places < 0) :]
    return places[present], np.concatenate([vectors, dormant.vectors])[present], left


def _digests(tokens: Tokens) -> NDArray[np.bytes_]:
    digests = (sha256(token.encode()).digest()[: DIGEST.itemsize] for token in tokens.to_pylist())
    return np.frombuffer(b"".join(digests), DIGEST)
