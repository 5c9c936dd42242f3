"""Deciding which columns to train and how. Bad input is refused here, before anything changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from difflib import get_close_matches

from sqldi.errors import InputError
from sqldi.model.arrays import nulled
from sqldi.model.choosing import Choice, choose_kinds, composite_choice, primary_key_parts
from sqldi.model.columns import Family
from sqldi.model.counts import Counted
from sqldi.model.evidence import (
    SAMPLED_CHARACTERS,
    Evidence,
    examine_arrays,
    examine_numbers,
    examine_strings,
)
from sqldi.model.kinds import KINDS, Column
from sqldi.model.kinds.categorical import CategoricalColumn
from sqldi.model.kinds.label_set import SetColumn
from sqldi.options import ALL_COLUMNS, COLUMN_SETTINGS, TrainOptions
from sqldi.source.counters import is_counter
from sqldi.source.snapshot import Source
from sqldi.spelling import option
from sqldi.store.stored_model import StoredColumn, StoredModel, train_hint

_SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 1_000_000
_LISTED_COLUMNS = 30
_EXAMINED_FAMILIES = (Family.NUMBER, Family.STRING, Family.UUID, Family.LABEL)


@dataclass(frozen=True)
class Plan:
    table: str
    # Every column of the source, ignored ones included.
    choices: list[Choice]
    # The trained columns, in the order of their ids.
    columns: list[Column]
    # The tokens that a refresh keeps to, by the name of their column.
    kept: dict[str, Counted] = field(default_factory=dict)
    # The paths to related tables, where they were chosen for this run.
    paths: list[str] = field(default_factory=list)


def choose(source: Source, options: TrainOptions) -> list[Choice]:
    given = options.given_kinds()
    require_columns(source, [*given, *(n for by in COLUMN_SETTINGS for n in getattr(options, by))])
    require_columns(source, [name for name in options.predict if name != ALL_COLUMNS])
    facts = [column.facts for column in source.columns.values()]
    evidence = _gather_evidence(source, options)
    if not (parts := options.key_parts or primary_key_parts(facts, given)):
        return choose_kinds(facts, evidence, given)
    require_columns(source, parts)
    source.add_key(parts)
    key = composite_choice(parts, "as given" if options.key_parts else "primary key")
    is_whole = evidence.get(parts[-1], Evidence()).is_whole
    counter = parts[-1] if is_whole and is_counter(source, parts) else None
    return choose_kinds(facts, evidence, given, key, counter)


def planned_column(source: Source, name: str, kind: type[Column], options: TrainOptions) -> Column:
    column = _with_settings(kind.planned(source.columns[name].facts, source.find_origin), options)
    if source.columns[name].parts:
        return column
    own = options.column_null_values.get(name, ())
    column = source.with_null_values(column, options.null_values, own)
    facts = source.columns[name].facts
    family = facts.element_family if kind is SetColumn else facts.family
    if kind in (CategoricalColumn, SetColumn) and family is Family.STRING:
        # Rows that share a blank have nothing in common.
        return replace(column, null_tokens=tuple(sorted({"", *column.null_tokens})))
    return column


def make_plan(source: Source, options: TrainOptions) -> Plan:
    require_rows(source)
    plan = plan_columns(source, options)
    if not options.follows:
        _require_values(source, plan.columns)
    return plan


def plan_columns(source: Source, options: TrainOptions) -> Plan:
    """Without any rows, the kinds come from the table's definition alone."""
    table = source.relation.name
    choices = choose(source, options)
    columns = [
        planned_column(source, c.name, KINDS[c.kind], options) for c in choices if c.is_trained
    ]
    if all(column.is_key for column in columns) and not options.follows:
        found = _list(
            [f"{choice.name}: {choice.kind}, {choice.reason}" for choice in choices], "; "
        )
        raise InputError(
            f"{table} has no column to learn from ({found or 'it has none at all'}).",
            f"A model needs a column besides its key. Name one with {option('categorical')} or "
            f"{option('numeric')}.",
        )
    _require_settings_used(columns, options)
    return Plan(table, choices, columns)


def _with_settings(column: Column, options: TrainOptions) -> Column:
    name = column.name
    return replace(
        column, weight=options.weights.get(name, 1.0), resolution=options.buckets.get(name)
    )


def _require_settings_used(columns: Sequence[Column], options: TrainOptions) -> None:
    values = [column for column in columns if not column.is_key]
    if unused := options.weights.keys() - {column.name for column in values}:
        raise InputError(
            f'Column "{min(unused)}" has a weight, but is the key or is ignored, and so adds '
            "nothing to its rows.",
            f"Give it a kind, as with {option('categorical')}, or the weight 1.",
        )
    if unused := options.buckets.keys() - {column.name for column in values if column.has_buckets}:
        raise InputError(
            f'Column "{min(unused)}" is given buckets, but is not numeric.',
            f"Name it in {option('numeric')} too, or leave out {option('buckets')}.",
        )
    predictable = {column.name for column in values if column.is_predictable}
    if unused := set(options.predict) - predictable - {ALL_COLUMNS}:
        raise InputError(
            f'Column "{min(unused)}" cannot be predicted, because it is the key, text, a set or '
            "ignored.",
            f"If it holds labels or numbers, name it in {option('categorical')} or "
            f"{option('numeric')} too.",
        )
    if not any(column.weight for column in values) and not options.follows:
        raise InputError("Every column has the weight 0.", "Give at least one a higher weight.")


def plan_refresh(source: Source, base: StoredModel, options: TrainOptions) -> Plan:
    """Go on without the lost columns, as long as there is one left to learn from."""
    choices, columns, kept = [], [], {}
    if all(stored.column.is_key for stored in base.usable_columns):
        raise _changed(source, base, base.lost_columns[0].column.name)
    for stored in (each for each in base.usable_columns if not each.followed):
        name = stored.column.name
        if stored.parts and source.columns.keys() >= set(stored.parts):
            source.add_key(stored.parts)
        if name not in source.columns or source.columns[name].type_oid != stored.type_oid:
            raise _changed(source, base, name)
        type_name = source.columns[name].facts.type_name
        reason = f"as in version {base.version}"
        choices.append(Choice(name, type_name, stored.column.kind, reason, stored.parts))
        column, counted = _without_deleted_origin(source, stored, options)
        columns.append(_with_settings(column, options))
        if counted is not None:
            kept[name] = counted
    require_rows(source)
    if not base.followed_columns:
        _require_values(source, columns)
    return Plan(source.relation.name, choices, columns, kept)


def _changed(source: Source, base: StoredModel, name: str) -> InputError:
    return InputError(
        f'Column "{name}" of {source.relation.name} has been dropped or changed since it was '
        "trained.",
        train_hint(base.connection, source.relation),
    )


def _without_deleted_origin(
    source: Source, stored: StoredColumn, options: TrainOptions
) -> tuple[Column, Counted | None]:
    """An origin is one of the column's values, and readers see it, so it must be a current one."""
    column = stored.column
    if column.origin is None:
        return column, stored.kept
    origin = source.value_near(column.name, column.origin)
    if origin == column.origin:
        return column, stored.kept
    column, kept = column.moved_to(origin or Decimal(0), stored.kept)
    own = options.column_null_values.get(column.name, ())
    return source.with_null_values(column, options.null_values, own), kept


def require_rows(source: Source) -> None:
    if not source.has_rows():
        raise InputError(
            f"{source.relation.name} has no rows.",
            f"Load some rows. Or train with {option('if_needed', True)}, which then stores a model "
            "whose scores are NULL.",
        )


def _require_values(source: Source, columns: Sequence[Column]) -> None:
    values = [column for column in columns if not column.is_key]
    if not source.has_values(values):
        raise InputError(
            f"{source.relation.name} has no values to learn from: every row is NULL, NaN, "
            f"infinite or without words in {_list([column.name for column in values])}.",
            f"Fill in some values, or name other columns with {option('categorical')} or "
            f"{option('numeric')}.",
        )


def require_columns(source: Source, given: Sequence[str]) -> None:
    for name in given:
        if name not in source.columns:
            by_lower_case = {stored.lower(): stored for stored in source.columns}
            close = get_close_matches(name.lower(), by_lower_case, n=1)
            guess = f'Did you mean "{by_lower_case[close[0]]}"? ' if close else ""
            raise InputError(
                f'{source.relation.name} has no column "{name}".',
                f"{guess}Its columns, as they are stored: {_list(list(source.columns))}.",
            )


def _gather_evidence(source: Source, options: TrainOptions) -> dict[str, Evidence]:
    given = options.given_kinds()
    families = {
        name: column.facts.family
        for name, column in source.columns.items()
        if name not in given
        and (column.facts.element_family or column.facts.family) in _EXAMINED_FAMILIES
        and column.facts.family is not Family.LABEL
    }
    rows = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(families), 1))
    evidence = {}
    for name, sample in source.sample_text(list(families), rows, SAMPLED_CHARACTERS).items():
        values = nulled(sample, options.null_values_of(name))
        if families[name] is Family.NUMBER:
            evidence[name] = examine_numbers(name, values, max(source.expected_rows, len(sample)))
        elif families[name] is Family.STRUCTURED:
            evidence[name] = examine_arrays(values)
        else:
            evidence[name] = examine_strings(name, values)
    return evidence


def _list(items: list[str], separator: str = ", ") -> str:
    more = [f"and {len(items) - _LISTED_COLUMNS} more"] if len(items) > _LISTED_COLUMNS else []
    return separator.join(items[:_LISTED_COLUMNS] + more)
