"""The file that holds one model version. Its format is a promise.

docs/versions.md defines the archive, the manifest and the vectors. This is the rest of format 1.

Each of the manifest's `columns` has these fields:

id, name, kind
    Its number in the vectors; its name; key, categorical, numeric, text or set.
type
    pg_type.typname of its base type, such as int4. The importing table may have a wider one.
is_enum
    Optional: true if the type is or was an enum.
key_parts
    Only for a composite key, whose type is record: each part's name, type and is_enum, in order.
path
    Only for a related table's column: the way to it, as sql/catalog/related.sql describes.
tokens, rows
    The number of its vectors, and the sum of their rows.
centroid
    `dimensions` numbers, or null if it has no tokens.
novelty, fill_share
    Optional: the scale of its novel vectors, and the share of row_constant that a cell adds.
origin
    A decimal string that is subtracted from a number to give its position, or null. A date's or
    time's position is its seconds since 1970 or midnight.
cuts
    Bucket i holds cuts[i - 1] <= position < cuts[i]. Null unless the column is numeric, as are
    the next.
bucket_tokens, bucket_lows, bucket_highs, bucket_rows
    Each bucket's token, lowest and highest position (null if it is empty), and rows.
day_start
    Optional, for a time of day: positions are put into the 24 hours from this one.
near_bounds
    Optional: starts and ends of ranges. A position before the Nth range, and in none, also has
    the token `outlying range N`.
week_tokens
    Optional: one or two runs of 168 further tokens, by hour of the week from Thursday 00:00.
null_positions, null_tokens
    The configured null values, or null.

Each other part has the members NAME/1.pgcopy and so on, in the same binary COPY format as the
vectors. These are their fields, in order. One without a type has that of its namesake before it,
or in the vectors.

dormant: column_id, digest uuid, working
    The working vectors of values that a refresh did not find, by the first half of the token's
    SHA-256. Only the owner exports it.
predictors: column_id, definition jsonb, evaluation jsonb
    For each predicted column, its sources, weights and regression, as predictors.py writes them.
codes: column_id, rows, token, code integer
    The number of each token that a predictor reads, from 1. 0 is an empty cell.
votes: column_id, source smallint, code bigint, rows, outcomes integer[], outcome_rows integer[],
        effects float8[]
    For a predicted column and a code of one of its sources, the rows with each outcome, and the
    regression's effect in each of eight folds.
items: column_id, partner smallint, code integer, holders integer, token
    The items that a recommender offers to the values of the column `partner`, numbered from the
    most popular.
holdings: column_id, partner, token, codes integer[]
    The partner's items that share a row with a token, ascending.
neighbors: column_id, partner, code, codes, weights integer[]
    What holding an item adds to other items' scores, in millionths.
"""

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
