"""Keeping batches on disk between passes."""

import os
import pickle
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

from sqldi.errors import DiskError

_Item = TypeVar("_Item")


class Spill(Generic[_Item]):
    """Items in a file that has no name: nobody else can open it, and no crash leaves it behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="sqldi-", buffering=0)  # noqa: SIM115
        # Offsets and sizes in turn. There can be millions.
        self._extents: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))

    def close(self) -> None:
        self._file.close()

    def append(self, item: _Item, partition: int = 0) -> None:
        data = memoryview(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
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
