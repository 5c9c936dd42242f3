"""The file that holds one model version. Its format is a promise: see docs/versions.md."""

import json
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from sqldi.errors import InputError
from sqldi.spelling import command
from sqldi.store.parts import VECTORS
from sqldi.store.replacing import replacing

FORMAT = "sqldi-model"
FORMAT_VERSION = 1

_MANIFEST = "manifest.json"
_CHUNK = "{part}/{number}.pgcopy"
_READ_BYTES = 1 << 20
_LARGEST_MANIFEST = 256 << 20

# What zipfile and json raise for bytes that are not what they claim to be.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    KeyError,
    ValueError,
    RuntimeError,
    OSError,
    OverflowError,
)


def write_model_file(
    path: Path, manifest: dict[str, Any], parts: Mapping[str, Iterable[bytes]]
) -> None:
    """Replace `path` with a whole file, or leave it as it is. Each chunk is a binary COPY."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        counts = dict.fromkeys(parts, 0)
        for part, chunks in parts.items():
            for chunk in chunks:
                counts[part] += 1
                archive.writestr(_CHUNK.format(part=part, number=counts[part]), chunk)
        envelope = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "parts": counts.pop(VECTORS),
            "other_parts": counts,
        }
        archive.writestr(_MANIFEST, json.dumps(envelope | manifest), zipfile.ZIP_DEFLATED)


def damaged(path: Path, reason: object) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a sqldi model: {str(reason).rstrip('.')}.",
        f"Nothing was imported. Copy the file again, or make a new one with {command('export')}.",
    )


class ModelFile:
    """A file whose version is known, and whose checksums have all been found right."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path = path
        with self._damage_reported():
            self._archive = zipfile.ZipFile(file)
            self.manifest = self._read_manifest()
        # The number of chunks of each part.
        self.parts: dict[str, int] = self.manifest["other_parts"] | {
            VECTORS: self.manifest["parts"]
        }
        for part in self.parts:
            for chunk in self.chunks(part):
                for _ in chunk:
                    pass

    def chunks(self, part: str) -> Iterator[Iterator[bytes]]:
        for number in range(1, self.parts[part] + 1):
            yield self._blocks(_CHUNK.format(part=part, number=number))

    def _blocks(self, name: str) -> Iterator[bytes]:
        with self._damage_reported(), self._archive.open(name) as member:
            while block := member.read(_READ_BYTES):
                yield block

    def _read_manifest(self) -> dict[str, Any]:
        with self._archive.open(_MANIFEST) as member:
            manifest = json.loads(member.read(_LARGEST_MANIFEST))
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise damaged(self.path, "its manifest is of another kind")
        version = manifest.get("format_version")
        if type(version) is int and version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, "
                f"and this sqldi reads up to version {FORMAT_VERSION}.",
                "Upgrade sqldi.",
            )
        others = manifest.setdefault("other_parts", {})
        counts = [manifest.get("parts"), *(others.values() if type(others) is dict else [None])]
        if version != FORMAT_VERSION or any(type(count) is not int for count in counts):
            raise damaged(self.path, "its manifest is incomplete")
        return manifest

    @contextmanager
    def _damage_reported(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            reason = error.args[0] if isinstance(error, KeyError) else str(error)
            raise damaged(self.path, reason or "it ends too early") from error


@contextmanager
def open_model_file(path: Path) -> Iterator[ModelFile]:
    hint = f"Name a file that {command('export')} wrote."
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.", hint)
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", hint) from error
    with file:
        yield ModelFile(path, file)
