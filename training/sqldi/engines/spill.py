"""Keeping batches on disk between passes."""

import io
import os
import pickle
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from sqldi.errors import DiskError

_Item = TypeVar("_Item")


class _CompactPickler(pickle.Pickler):
    """Writes a matrix of tokens in as little as a quarter of its bytes."""

    def reducer_override(self, item: object) -> Any:
        if not isinstance(item, sp.csr_array):
            return NotImplemented
        shares = None if (item.data == 1).all() else item.data
        tokens = item.indices.astype(np.min_scalar_type(item.shape[1]), copy=False)
        return _matrix, (shares, item.dtype, tokens, item.indptr, item.shape)


def _matrix(
    shares: NDArray[Any] | None,
    layout: np.dtype[Any],
    tokens: NDArray[Any],
    starts: NDArray[Any],
    shape: tuple[int, int],
) -> sp.csr_array:
    shares = np.ones(len(tokens), layout) if shares is None else shares
    return sp.csr_array((shares, tokens.astype(starts.dtype), starts), shape=shape)


class Spill(Generic[_Item]):
    """Items in a file that has no name: nobody else can open it, and no crash leaves it behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="sqldi-", buffering=0)  # noqa: SIM115
        # Offsets and sizes in turn. There can be millions.
        self._extents: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))

    def close(self) -> None:
        self._file.close()

    def append(self, item: _Item, partition: int = 0) -> None:
        pickled = io.BytesIO()
        _CompactPickler(pickled, pickle.HIGHEST_PROTOCOL).dump(item)
        data = pickled.getbuffer()
        self._extents[partition].extend((self._file.tell(), len(data)))
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise DiskError(
                f"Cannot write temporary data to {tempfile.gettempdir()}: {error.strerror}.",
                "Set TMPDIR to a directory with room for about twice the trained columns.",
            ) from error

    def partitions(self) -> list[int]:
        return sorted(self._extents)

    def read(self, partition: int = 0) -> Iterator[_Item]:
        extents = self._extents.get(partition, array("q"))
        for offset, size in zip(extents[::2], extents[1::2], strict=True):
            yield pickle.loads(os.pread(self._file.fileno(), size, offset))

    def __len__(self) -> int:
        return sum(map(len, self._extents.values())) // 2
