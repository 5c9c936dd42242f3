"""What a table holds, and what training it would take, without training it."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqldi.engines.plan import choose, planned_column, require_rows
from sqldi.model.arrays import Tokens, nulled, without_blanks
from sqldi.model.choosing import Choice
from sqldi.model.columns import Scale
from sqldi.model.estimates import TokenEstimate, stored_bytes, training_bytes
from sqldi.model.evidence import SAMPLED_CHARACTERS
from sqldi.model.kinds import KINDS, Column
from sqldi.model.kinds.numeric import NumericColumn
from sqldi.model.labels import position_label
from sqldi.options import TrainOptions
from sqldi.pg.reading import again_if_changed, require_unchanged
from sqldi.pg.relation import find_relation
from sqldi.pg.session import training_session
from sqldi.source.profile import count_rows, estimate_distinct
from sqldi.source.snapshot import Source, open_source

SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 3_000_000
# A sample has met nearly every value when fewer than this share of them occur in it only once.
_SHARE_SEEN_ONCE = 0.02
_COUNTED_VALUES = 20_000


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    type: str
    kind: str
    reason: str
    distinct: int
    nulls: int
    most_common: str | None
    most_common_share: float | None
    # The share of rows with a value.
    influence: float
    # Distinct tokens per row: near 1 for a key, near 0 for a flag.
    discriminator: float
    tokens: int = 0
    # For a date or a time, the deviation is in seconds and the others are text.
    mean: float | str | None = None
    deviation: float | None = None
    minimum: float | str | None = None
    maximum: float | str | None = None


@dataclass(frozen=True)
class TableProfile:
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


def analyze(dsn: str, table: str, options: TrainOptions | None = None) -> TableProfile:
    return again_if_changed(lambda: _analyze(dsn, table, options or TrainOptions()))


def _analyze(dsn: str, table: str, options: TrainOptions) -> TableProfile:
    with training_session(dsn) as connection:
        relation = find_relation(connection, table)
    with open_source(dsn, relation) as source:
        require_rows(source)
        choices = choose(source, options)
        rows = count_rows(source)
        require_unchanged(source.connection)
        wanted = min(SAMPLE_ROWS, _SAMPLE_CELLS // max(len(choices), 1))
        share = min(wanted / rows, 1)
        texts = {
            name: nulled(values, options.null_values_of(name))
            for name, values in source.texts(
                list(source.columns), SAMPLED_CHARACTERS, share
            ).items()
        }
        trained = {
            c.name: planned_column(source, c.name, KINDS[c.kind], options)
            for c in choices
            if c.is_trained
        }
        for name, labelled in trained.items():
            if "" in labelled.null_tokens:
                texts[name] = without_blanks(texts[name])
            if labelled.has_labels:
                texts[name] = source.respelled(labelled, texts[name])
        distinct = _distinct_counts(source, texts, rows, share)
        # Whatever has a scale gets a mean and a range, even if it is trained as a code.
        measured = {
            name: planned_column(source, name, NumericColumn, options)
            for name, column in source.columns.items()
            if column.facts.scale is not None
        }
        unlabelled = [column for column in trained.values() if not column.has_labels]
        cells = _read_cells(source, [*unlabelled, *measured.values()], options, share)
        require_unchanged(source.connection)

    profiles, estimates = [], []
    for choice in choices:
        profile = _profile(choice, texts[choice.name], distinct[choice.name], rows)
        if numbers := measured.get(choice.name):
            profile = _with_numbers(profile, numbers, cells[numbers])
        if column := trained.get(choice.name):
            if column.has_labels:
                size = pc.mean(pc.binary_length(pc.unique(texts[column.name]))).as_py() or 0
                estimate = TokenEstimate(profile.distinct, size, profile.influence, column.is_key)
            else:
                estimate = column.estimate(cells[column], share)
            estimates.append(estimate)
            profile = replace(profile, tokens=estimate.count, discriminator=estimate.count / rows)
        profiles.append(profile)

    learned = [estimate for estimate in estimates if not estimate.is_key]
    values = sum(estimate.count for estimate in learned)
    occurrences = sum(round(estimate.per_row * rows) for estimate in learned)
    return TableProfile(
        table=relation.name,
        rows=rows,
        sampled_rows=rows if share == 1 else len(next(iter(texts.values()), [])),
        columns=profiles,
        vocabulary=sum(estimate.count for estimate in estimates),
        model_bytes=stored_bytes(estimates, options.dimensions),
        memory_bytes=training_bytes(options.budget(), values, occurrences, rows),
        options=_spelled_out(options, choices),
    )


def _spelled_out(options: TrainOptions, choices: list[Choice]) -> TrainOptions:
    parts = next((choice.parts for choice in choices if choice.parts), None)
    kinds = {choice.name: choice.kind for choice in choices if not choice.parts}
    return replace(options, key=parts).with_kinds(kinds)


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
    source: Source, columns: list[Column], options: TrainOptions, share: float
) -> dict[Column, list[pa.Array]]:
    cells: dict[Column, list[pa.Array]] = {column: [] for column in columns}
    if cells:
        with closing(source.read(list(cells), options.budget(), share)) as batches:
            for batch in batches:
                for parts, values in zip(cells.values(), batch.values, strict=True):
                    parts.append(values)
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
        discriminator=distinct / rows,
    )


def _with_numbers(profile: ColumnProfile, column: Column, cells: list[pa.Array]) -> ColumnProfile:
    positions = pa.chunked_array(cells, column.sent_as).drop_null().combine_chunks()
    if not len(positions):
        return profile

    def shown(position: float) -> float | str:
        if column.scale is Scale.NUMBER:
            return position + float(column.origin or 0)
        return position_label(column, position)

    return replace(
        profile,
        mean=shown(pc.mean(positions).as_py()),
        deviation=pc.stddev(positions, ddof=1).as_py(),
        minimum=shown(pc.min(positions).as_py()),
        maximum=shown(pc.max(positions).as_py()),
    )
