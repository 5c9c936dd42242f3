"""Deciding which columns of related tables a model learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

from psycopg import postgres

from sqldi.engines.plan import Plan, choose
from sqldi.errors import InputError
from sqldi.model.choosing import Choice
from sqldi.model.columns import Family, Scale
from sqldi.model.kinds import KINDS, Column
from sqldi.model.kinds.bag import BagColumn
from sqldi.model.kinds.numeric import NumericColumn
from sqldi.options import TrainOptions
from sqldi.pg.relation import Relation, find_relation
from sqldi.pg.session import Connection, fetch_row
from sqldi.source.paths import ForeignKeys, Name, Path, Step
from sqldi.source.related import Followed, Related
from sqldi.source.snapshot import Source
from sqldi.spelling import option
from sqldi.store.stored_model import StoredModel

_MOST_COLUMNS_OF_A_TABLE = 8
# The weight of a column halves with each step up to a parent.
_PARENT_WEIGHT = 0.5
# That of a count or a mean, which says less than the children's labels do.
_SUMMARY_WEIGHT = 0.1
# A parent's label with more distinct values than this for each row says no more than its key does.
_MOST_DISTINCT_SHARE = 0.6
_DOUBLE = postgres.types["float8"].oid


class Following(Protocol):
    # These must be locked before the snapshot is taken.
    relations: list[Relation]

    def add_to(self, plan: Plan, source: Source) -> Plan: ...


class Keeping:
    """The followed columns of an earlier version, if it has any left."""

    def __init__(
        self, connection: Connection, base: StoredModel | None, *, with_tokens: bool
    ) -> None:
        self._base = base
        self._with_tokens = with_tokens
        self._stored = base.followed_columns if base else []
        self.relations: list[Relation] = []
        if base and self._stored:
            followed = [stored.followed for stored in self._stored if stored.followed]
            tables = [step.table for each in followed for step in each.steps]
            # A table that only lends its name is read too, to count its rows.
            names = [*base.asked_paths, *(name for each in followed for name in each.names)]
            tables += [part[0] for name in names for part in name if not isinstance(part, str)]
            self.relations = _readable(connection, base.relation, list(dict.fromkeys(tables)))

    def add_to(self, plan: Plan, source: Source) -> Plan:
        if self._base is None or not self._stored:
            return plan
        reason = f"as in version {self._base.version}"
        found = [
            _Found(each.followed, each.column, "", reason) for each in self._stored if each.followed
        ]
        plan = _with_columns(plan, source, found, self._base.asked_paths)
        kept = {stored.column.name: stored.kept for stored in self._stored if stored.kept}
        return replace(plan, kept=plan.kept | kept) if self._with_tokens else plan


@dataclass(frozen=True)
class _Found:
    followed: Followed
    # Its name is that in its own table.
    column: Column
    type_name: str
    reason: str


class Searching:
    def __init__(self, connection: Connection, relation: Relation, options: TrainOptions) -> None:
        self._options = options
        keys = ForeignKeys(connection, relation)
        self._asked = [path for text in options.follow_paths for path in keys.named(text)]
        self._paths = keys.with_beginnings(self._asked or keys.around(options.ignore))
        tables = list(dict.fromkeys(path.steps[-1].table for path in self._paths))
        self.relations = _readable(connection, relation, tables)

    def add_to(self, plan: Plan, source: Source) -> Plan:
        relations = {relation.oid: relation for relation in self.relations}

        @cache
        def usable(table: int) -> tuple[Source, list[Column]]:
            other = Source(source.connection, relations[table])
            own = self._options if table == source.relation.oid else TrainOptions()
            return other, _usable_columns(other, own, self._options.null_values)

        found = [
            each
            for path in self._paths
            for each in self._on_path(path, *usable(path.steps[-1].table))
        ]
        if not found:
            raise InputError(
                f"The tables around {plan.table} have no labels or numbers besides their keys.",
                f"Train it with {option('follow', False)}.",
            )
        plan = _with_columns(plan, source, found, [path.name for path in self._asked])
        return replace(plan, paths=[path.text for path in self._paths])

    def _on_path(self, path: Path, source: Source, columns: Sequence[Column]) -> Iterator[_Found]:
        last = path.steps[-1]
        if last.is_down:
            counted = Followed(path.steps, None, ((*path.name, " (rows)"),), _DOUBLE)
            yield _Found(counted, NumericColumn(""), "", "how many a row has")
        for column in [c for c in columns if c.name not in last.far][:_MOST_COLUMNS_OF_A_TABLE]:
            is_mean = column.has_buckets and path.has_many_rows
            # A mean of moments falls on no real day or hour.
            if column.scale is Scale.TIME or (is_mean and column.scale is not Scale.NUMBER):
                continue
            name: Name = (*path.name, ".", (last.table, column.name))
            names = [(*name, " (mean)")] if is_mean else []
            names += [name, *self._names_as_key(path, column.name)]
            described = source.columns[column.name]
            query = "SELECT sqldi._related_type(%s::oid, %s)::oid"
            (type_oid,) = fetch_row(source.connection, query, [described.type_oid, is_mean])
            many = "mean of many rows" if is_mean else "shares among many rows"
            yield _Found(
                Followed(path.steps, column.name, tuple(names), type_oid),
                column,
                described.facts.type_name,
                many if path.has_many_rows else "of a parent",
            )

    def _names_as_key(self, path: Path, column: str) -> Iterator[Name]:
        """A foreign key is also known as the table that it leads to, and as that table's key."""
        for longer in self._paths:
            *before, last = longer.steps
            if tuple(before) == path.steps and not last.is_down and last.near == (column,):
                yield longer.name
                yield (*longer.name, ".", (last.table, last.far[0]))


def _readable(connection: Connection, relation: Relation, tables: list[int]) -> list[Relation]:
    query = "SELECT sqldi._require_followable(%s::oid, id) FROM unnest(%s::oid[]) AS id"
    connection.execute(query, [relation.oid, tables])
    return [find_relation(connection, str(table)) for table in tables]


def _usable_columns(source: Source, options: TrainOptions, nulls: Sequence[str]) -> list[Column]:
    """Return a related table's labels and numbers, with its foreign keys first."""
    choices = [c for c in choose(source, replace(options, null_values=nulls)) if not c.parts]
    facts = {name: column.facts for name, column in source.columns.items() if not column.parts}
    plain = [each for each in facts.values() if not each.is_primary_key]
    # The one name of a look-up table is what people know its rows by.
    is_look_up = len(plain) == 1 and plain[0].family is Family.STRING
    kinds = {c.name: KINDS[c.kind] for c in choices if c.is_trained and not KINDS[c.kind].is_key}
    labels = [name for name, kind in kinds.items() if kind.has_labels]
    loose = source.distinct_shares([name for name in labels if not facts[name].is_foreign_key])
    columns: list[Column] = []
    for name, each in sorted(facts.items(), key=lambda item: not item[1].is_foreign_key):
        if name in options.ignore:
            continue
        is_label = name in labels and loose.get(name, 0) <= _MOST_DISTINCT_SHARE
        if each.is_foreign_key or is_label or (is_look_up and each in plain):
            label = source.with_null_values(BagColumn(name), nulls, ())
            blank = [""] if each.family is Family.STRING else []
            columns.append(replace(label, null_tokens=tuple(sorted({*blank, *label.null_tokens}))))
        elif name in kinds and kinds[name].has_buckets and each.scale:
            columns.append(source.with_null_values(NumericColumn(name, each.scale), nulls, ()))
    return columns


def _with_columns(plan: Plan, source: Source, found: list[_Found], asked: Sequence[Name]) -> Plan:
    related = Related(source.connection, source.relation, [x.followed for x in found], asked)
    if len({*related.names, *source.columns}) < len(found) + len(source.columns):
        raise InputError(
            f"Two columns of the model of {plan.table} would have the same name.",
            "Rename the column that is called like a path, with a dot in its name.",
        )
    source.follow(related)
    choices, columns = list(plan.choices), list(plan.columns)
    branches: dict[tuple[Step, ...], int] = {}
    for name, each in zip(related.names, found, strict=True):
        choices.append(Choice(name, each.type_name, each.column.kind, each.reason, is_related=True))
        children = each.followed.children
        weight = _PARENT_WEIGHT ** (len(each.followed.steps) - len(children))
        weight *= _SUMMARY_WEIGHT if children and each.column.has_buckets else 1
        branch = branches.setdefault(children, len(branches))
        columns.append(replace(each.column, name=name, weight=weight, branch=branch))
    return replace(plan, choices=choices, columns=columns)
