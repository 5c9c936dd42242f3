"""What a table holds, and what training it would take, without training it."""

from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.engines.plan import choose, planned_column
from sqldi.model.arrays import Tokens, has_token, nulled
from sqldi.model.columns import Column, Kind, Scale
from sqldi.model.counts import PositionCounts, TokenCounts
from sqldi.model.estimates import TokenGroup, extrapolated_words, stored_bytes, training_bytes
from sqldi.model.evidence import SAMPLED_CHARACTERS
from sqldi.model.kinds import Choice
from sqldi.model.labels import position_label
from sqldi.options import TrainOptions
from sqldi.pg.relation import find_relation
from sqldi.pg.session import training_session
from sqldi.source.profile import count_rows, estimate_distinct
from sqldi.source.snapshot import Source, open_source

SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 3_000_000
# A sample has met nearly every value when fewer than this share of them occur in it only once.
_SHARE_SEEN_ONCE = 0.02
_COUNTED_VALUES = 20_000
_BUCKET_LABEL_BYTES = 20


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    type: str
    kind: Kind
    reason: str
    distinct: int
    nulls: int
    most_common: str | None
    most_common_share: float | None
    # The share of rows with a value.
    influence: float
    # Distinct tokens per row: near 1 for a key, near 0 for a flag.
    discriminator: float = 0
    tokens: int = 0
    # For a date or a time, the deviation is in seconds and the others are text.
    mean: float | str | None = None
    deviation: float | None = None
    minimum: float | str | None = None
    maximum: float | str | None = None


@dataclass(frozen=True)
class Analysis:
    table: str
    rows: int
    # Where this is below `rows`, the figures are estimates.
    sampled_rows: int
    columns: list[ColumnProfile]
    vocabulary: int
    model_bytes: int
    memory_bytes: int
    # The options that were given, with every column's kind spelled out.
    options: TrainOptions


@dataclass
class _Cells:
    """A numeric or text column of the sample."""

    parts: list[pa.Array] = field(default_factory=list)

    def filled(self) -> int:
        return sum(int(has_token(part).sum()) for part in self.parts)


def analyze(dsn: str, table: str, options: TrainOptions | None = None) -> Analysis:
    options = options or TrainOptions()
    with training_session(dsn) as connection:
        relation = find_relation(connection, table)
    with open_source(dsn, relation) as source:
        choices = choose(source, options)
        rows = count_rows(source)
        wanted = min(SAMPLE_ROWS, _SAMPLE_CELLS // max(len(choices), 1))
        share = min(wanted / rows, 1)
        texts = {
            name: nulled(values, options.null_values_of(name))
            for name, values in source.texts(
                list(source.columns), SAMPLED_CHARACTERS, share
            ).items()
        }
        distinct = _distinct_counts(source, texts, rows, share)
        cells = _read_cells(source, choices, options, share)

    profiles, groups, occurrences = [], [], 0
    for choice in choices:
        profile = _profile(choice, texts[choice.name], distinct[choice.name], rows)
        column = next((c for c in cells if c.name == choice.name), None)
        token_bytes = pc.mean(pc.binary_length(pc.unique(texts[choice.name]))).as_py() or 0
        tokens, per_row = profile.distinct, profile.influence
        if column is not None and column.kind is Kind.NUMERIC:
            profile, buckets = _with_numbers(profile, column, cells[column])
            if choice.kind is Kind.NUMERIC:
                tokens, token_bytes = buckets, _BUCKET_LABEL_BYTES
        elif column is not None:
            tokens, token_bytes, per_row = _words(cells[column], share)
        if choice.kind is not Kind.IGNORED:
            profile = replace(profile, tokens=tokens)
            groups.append(TokenGroup(tokens, token_bytes, choice.kind is Kind.KEY))
            occurrences += 0 if choice.kind is Kind.KEY else round(per_row * rows)
        profiles.append(replace(profile, discriminator=tokens / rows))

    values = sum(group.count for group in groups if not group.is_key)
    return Analysis(
        table=relation.name,
        rows=rows,
        sampled_rows=rows if share == 1 else len(next(iter(texts.values()), [])),
        columns=profiles,
        vocabulary=sum(group.count for group in groups),
        model_bytes=stored_bytes(groups, options.dimensions),
        memory_bytes=training_bytes(options.budget(), values, occurrences, rows),
        options=options.with_kinds({choice.name: choice.kind for choice in choices}),
    )


def _distinct_counts(
    source: Source, texts: dict[str, Tokens], rows: int, share: float
) -> dict[str, int]:
    counts, strides = {}, {}
    for name, values in texts.items():
        seen = pc.value_counts(values.drop_null()).field("counts").to_numpy()
        counts[name] = len(seen)
        seen_once = np.count_nonzero(seen == 1)
        if share < 1 and seen_once > _SHARE_SEEN_ONCE * len(seen):
            strides[name] = int((len(seen) + seen_once / share) / _COUNTED_VALUES) + 1
    return counts | {
        name: min(max(count, counts[name]), rows)
        for name, count in estimate_distinct(source, strides).items()
    }


def _read_cells(
    source: Source, choices: list[Choice], options: TrainOptions, share: float
) -> dict[Column, _Cells]:
    """Read the words of text columns, and the positions of whatever has any, codes included."""
    cells = {}
    for choice in choices:
        if choice.kind is Kind.TEXT:
            cells[planned_column(source, choice, options)] = _Cells()
        elif source.columns[choice.name].scale is not None:
            cells[planned_column(source, replace(choice, kind=Kind.NUMERIC), options)] = _Cells()
    if cells:
        with closing(source.read(list(cells), options.budget(), share)) as batches:
            for batch in batches:
                for column, values in zip(cells.values(), batch.values, strict=True):
                    column.parts.append(values)
    return cells


def _profile(choice: Choice, values: Tokens, distinct: int, rows: int) -> ColumnProfile:
    counted = pc.value_counts(values.drop_null())
    top = (
        counted[int(counted.field("counts").to_numpy().argmax())].as_py() if len(counted) else None
    )
    null_share = values.null_count / max(len(values), 1)
    return ColumnProfile(
        choice.name,
        choice.type_name,
        choice.kind,
        choice.reason,
        distinct=distinct,
        nulls=round(null_share * rows),
        most_common=top and top["values"],
        most_common_share=top and top["counts"] / len(values),
        influence=1 - null_share,
    )


def _with_numbers(
    profile: ColumnProfile, column: Column, cells: _Cells
) -> tuple[ColumnProfile, int]:
    """Also return the number of buckets."""
    if not cells.filled():
        return profile, 0
    positions = pa.concat_arrays(cells.parts).drop_null()
    counts = PositionCounts(column)
    counts.add(positions)

    def shown(position: float) -> float | str:
        if column.scale is Scale.NUMBER:
            return position + float(column.origin or 0)
        return position_label(column, position)

    numbers = replace(
        profile,
        mean=shown(pc.mean(positions).as_py()),
        deviation=pc.stddev(positions, ddof=1).as_py(),
        minimum=shown(pc.min(positions).as_py()),
        maximum=shown(pc.max(positions).as_py()),
    )
    return numbers, len(counts.counted().tokens)


def _words(cells: _Cells, share: float) -> tuple[int, float, float]:
    """Return the table's distinct words, their mean length, and the words of a row."""
    if not cells.filled():
        return 0, 0, 0
    whole, half = TokenCounts(), TokenCounts()
    for part in cells.parts:
        whole.add(part)
        half.add(part.take(np.arange(0, len(part), 2)))
    words = whole.counted()
    return (
        extrapolated_words(int(np.count_nonzero(half.counted().rows)), len(words.rows), share),
        pc.mean(pc.binary_length(words.tokens)).as_py(),
        words.rows.sum() / sum(map(len, cells.parts)),
    )
