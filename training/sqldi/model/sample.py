"""The bounded sample of rows that working vectors are learned from."""

import numpy as np
import scipy.sparse as sp

from sqldi.model.arrays import TokenMatrix
from sqldi.model.vocabulary import Vocabulary

# A sampled token takes 8 bytes.
SAMPLE_TOKENS = 16_000_000


class RowSample:
    """Keeps each row with the one probability that leaves about `max_tokens` tokens."""

    def __init__(
        self, vocabulary: Vocabulary, rng: np.random.Generator, max_tokens: int = SAMPLE_TOKENS
    ) -> None:
        self._probability = max_tokens / int(vocabulary.token_rows.sum())
        self._rng = rng
        self._parts: list[TokenMatrix] = []

    def add(self, rows: TokenMatrix) -> None:
        if self._probability < 1:
            rows = rows[self._rng.random(rows.shape[0]) < self._probability]
        self._parts.append(rows)

    def take(self) -> TokenMatrix:
        """Return the sample, and let go of it."""
        parts, self._parts = self._parts, []
        return sp.vstack(parts, format="csr")
