"""How a run's memory limit is shared out. The phases peak in turn, so shares add up to over 1."""

from dataclasses import dataclass

MEBIBYTE = 1 << 20

# The interpreter with NumPy, SciPy, Arrow, scikit-learn and gensim loaded.
_LIBRARIES = 280 * MEBIBYTE
SMALLEST_LIMIT = 512 * MEBIBYTE

# Beyond these, more memory would buy time rather than quality.
_MOST_BATCH_BYTES = 16 * MEBIBYTE
_MOST_SAMPLE_TOKENS = 16_000_000
_MOST_FITTED_CELLS = 12_000_000
_MOST_EXACT_ITEMS = 4_096
_MOST_PARTITION_BYTES = 64 * MEBIBYTE

# Handling a smaller piece takes longer than copying it.
_LEAST_PIECE_BYTES = MEBIBYTE // 4

# A batch grows about this much on its way from text to row vectors.
_BATCH_GROWTH = 12


@dataclass(frozen=True)
class Budget:
    limit: int
    dimensions: int
    threads: int

    @classmethod
    def limit_for_vocabulary(cls, counting_bytes: int) -> int:
        """Return the memory limit that would leave this many bytes for counting."""
        return _LIBRARIES + int(counting_bytes / 0.7)

    @property
    def _free(self) -> int:
        return self.limit - _LIBRARIES

    @property
    def batch_bytes(self) -> int:
        """The most source text in one batch."""
        return min(self._free // (4 * _BATCH_GROWTH), _MOST_BATCH_BYTES)

    @property
    def batch_rows(self) -> int:
        return min(self.batch_bytes // self.dimensions, 32_768)

    @property
    def parallel_batches(self) -> int:
        return min(self._free // (4 * _BATCH_GROWTH * self.batch_bytes), self.threads)

    @property
    def counting_bytes(self) -> int:
        """The room for counting the distinct values of all columns but the key."""
        return int(0.7 * self._free)

    @property
    def sample_tokens(self) -> int:
        # A token takes 8 bytes in each of three copies: the sample, its pieces and their transpose.
        return min(int(0.25 * self._free / 24), _MOST_SAMPLE_TOKENS)

    @property
    def pairs(self) -> int:
        """The most pairs of tokens in the matrix that is factorized."""
        return int(0.2 * self._free / 16)

    @property
    def learned_tokens(self) -> int:
        return int(0.45 * self._free / self._bytes_per_learned_token)

    @property
    def _bytes_per_learned_token(self) -> int:
        # The SVD and gensim each hold about five matrices, and gensim a Python string per token.
        return 5 * 4 * (self.dimensions + 10) + 400

    def expected_peak(self, sample_tokens: int, pairs: int, learned_tokens: int) -> int:
        learning = 16 * (sample_tokens + pairs) + learned_tokens * self._bytes_per_learned_token
        return min(_LIBRARIES + learning, self.limit)

    @property
    def folded_tokens(self) -> int:
        """The most tokens in one pass of the fold. Totals are doubles, batches' sums floats."""
        return int(0.45 * self._free / ((20 + 4 * self.parallel_batches) * self.dimensions))

    @property
    def partition_bytes(self) -> int:
        """The room for one partition of the keys, with their tokens and vectors."""
        return min(self._free // (16 * self.parallel_batches), _MOST_PARTITION_BYTES)

    def waiting_bytes(self, partitions: int) -> int:
        """The room for rows that wait to be dealt out, so that no partition's piece is tiny."""
        return max(self.partition_bytes, min(partitions * _LEAST_PIECE_BYTES, self._free // 8))

    @property
    def counted_pairs(self) -> int:
        """The most pairs of a code and an outcome in one pass. Summing takes several copies."""
        return int(0.4 * self._free / 64)

    @property
    def fitted_cells(self) -> int:
        """The most features of outcomes that a predictor's weights are fitted to."""
        return min(int(0.3 * self._free / 16), _MOST_FITTED_CELLS)

    @property
    def interactions(self) -> int:
        """The most pairs of a holder and an item that a recommender works on at a time."""
        return int(0.4 * self._free / 56)

    @property
    def exact_items(self) -> int:
        """The most items with exact weights. Their square matrix is held up to three times."""
        return min(int((0.25 * self._free / 12) ** 0.5), _MOST_EXACT_ITEMS)
