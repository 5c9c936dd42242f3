"""The parts of a version besides its vectors, which wait on disk until it is staged."""

from collections.abc import Iterable

from sqldi.engines.spill import Spill
from sqldi.store.catalog import StagedModel
from sqldi.store.parts import COPY_HEADER, COPY_TRAILER


class OtherParts:
    def __init__(self) -> None:
        self.names: list[str] = []
        self._spill = Spill[bytes]()

    def add(self, pieces: Iterable[tuple[str, bytes]]) -> None:
        """Each piece is a part's name, and some of its tuples in COPY's binary format."""
        for name, tuples in pieces:
            if name not in self.names:
                self.names.append(name)
            self._spill.append(tuples, self.names.index(name))

    def write(self, model: StagedModel) -> None:
        for number, name in enumerate(self.names):
            for tuples in self._spill.read(number):
                model.parts[name].copy_in(model.connection, (COPY_HEADER, tuples, COPY_TRAILER))

    def close(self) -> None:
        self._spill.close()
