"""Columns of related tables, and their form in the catalog. See sql/catalog/related.sql."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from psycopg import sql

from sqldi.model.kinds import Column
from sqldi.model.kinds.label_set import SetColumn
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection, as_json, fetch_row
from sqldi.source.paths import Name, Step

# The tables get their names from the server, which knows what they are called by now.
_DESCRIBE = """
SELECT related, ids, ARRAY(
    SELECT sqldi._short_name(sqldi._related_name(related, name))::text
    FROM jsonb_array_elements(%(names)s) AS name)
FROM (SELECT jsonb_build_object('asked', %(asked)s::jsonb, 'tables', jsonb_agg(jsonb_build_object(
          'schema', nspname, 'name', relname, 'columns', listed -> 'columns') ORDER BY place))
      FROM jsonb_array_elements(%(tables)s) WITH ORDINALITY AS given (listed, place)
      LEFT JOIN pg_class c ON c.oid = (listed ->> 'id')::oid
      LEFT JOIN pg_namespace n ON n.oid = relnamespace) AS bare (description),
     sqldi._describe_related(%(oid)s::oid, description) AS related,
     sqldi._related_ids(%(oid)s::oid, related) AS ids
"""
_CELLS = """
SELECT joins, ARRAY(
    SELECT CASE WHEN (sqldi._kind(models[n].kind)).has_labels
                THEN format((sqldi._kind(%(bag)s)).sent_sql, cells[n]) ELSE cells[n] END
    FROM generate_subscripts(cells, 1) AS n)
FROM (SELECT ARRAY(SELECT jsonb_array_elements(%(paths)s)),
             ARRAY(SELECT jsonb_populate_recordset(NULL::sqldi._model_column, %(models)s)))
    AS given (paths, models), sqldi._related_cells(%(ids)s, paths, models)
"""
_VALUES = """
SELECT * FROM sqldi._related_values(
    %s, %s, jsonb_populate_record(NULL::sqldi._model_column, %s), 'sqldi followed')
"""


@dataclass(frozen=True)
class Followed:
    """A column at the end of some steps. Without a `column`, it is the number of rows there."""

    steps: tuple[Step, ...]
    column: str | None
    # Its name, and others that it is known by.
    names: tuple[Name, ...]
    type_oid: int

    @property
    def children(self) -> tuple[Step, ...]:
        """The steps to the last children on its way. It lies on their rows, or on their parents."""
        downs = [depth for depth, step in enumerate(self.steps, 1) if step.is_down]
        return self.steps[: max(downs, default=0)]


class Related:
    """Some followed columns, as a new version will store them."""

    def __init__(
        self,
        connection: Connection,
        relation: Relation,
        followed: Sequence[Followed],
        asked: Sequence[Name],
    ) -> None:
        self._connection = connection
        self._object = relation.oid
        self._tables: dict[int, list[str]] = {relation.oid: []}
        paths = [self._encoded(each) for each in followed]
        given = {
            "oid": relation.oid,
            "names": as_json([path["names"][0] for path in paths]),
            "asked": as_json([self._name(name) for name in asked]),
            "tables": as_json([{"id": id_, "columns": c} for id_, c in self._tables.items()]),
        }
        self.description, self.ids, self.names = fetch_row(connection, _DESCRIBE, given)
        self.followed = dict(zip(self.names, followed, strict=True))
        self.paths = dict(zip(self.names, paths, strict=True))

    @property
    def tables(self) -> list[int]:
        """The first is the trained table."""
        return list(self._tables)

    def cells(self, columns: Sequence[Column]) -> tuple[sql.SQL, list[sql.SQL]]:
        """Return the joins that follow the trained table, and what is sent of each column."""
        asked = {
            "ids": as_json(self.ids),
            "paths": as_json([self.paths[column.name] for column in columns]),
            "models": as_json([column.reading_fields() for column in columns]),
            "bag": SetColumn.kind,
        }
        joins, cells = fetch_row(self._connection, _CELLS, asked)
        return sql.SQL(joins), [sql.SQL(cell) for cell in cells]

    def values(self, column: Column) -> tuple[sql.SQL, sql.SQL]:
        """Return a join that gives a row for each of a column's values, and that value."""
        asked = (self.ids, self.paths[column.name], column.reading_fields())
        joins, cell = fetch_row(self._connection, _VALUES, list(map(as_json, asked)))
        return sql.SQL(joins), sql.SQL(cell)

    def _encoded(self, followed: Followed) -> dict[str, Any]:
        steps, before = [], self._object
        for step in followed.steps:
            near = [self._places(before, name)[1] for name in step.near]
            far = [self._places(step.table, name)[1] for name in step.far]
            (table,) = self._places(step.table)
            steps.append({"table": table, "is_down": step.is_down, "near": near, "far": far})
            before = step.table
        return {
            "steps": steps,
            "column": None if followed.column is None else self._places(before, followed.column)[1],
            "names": [self._name(name) for name in followed.names],
        }

    def _name(self, name: Name) -> list[object]:
        return [part if isinstance(part, str) else self._places(*part) for part in name]

    def _places(self, table: int, *names: str) -> list[int]:
        columns = self._tables.setdefault(table, [])
        columns += [name for name in names if name not in columns]
        return [list(self._tables).index(table), *map(columns.index, names)]


@dataclass(frozen=True)
class StoredRelated:
    """Reads paths and names back, under the names that their tables and columns have now."""

    description: Mapping[str, Any]
    ids: Sequence[Mapping[str, Any]]

    def followed(self, path: Mapping[str, Any], type_oid: int) -> Followed:
        steps, before = [], 0
        for step in path["steps"]:
            near, far = (
                self._columns(before, step["near"]),
                self._columns(step["table"], step["far"]),
            )
            steps.append(Step(self.ids[step["table"]]["id"], step["is_down"], near, far))
            before = step["table"]
        column = None if path["column"] is None else self._columns(before, [path["column"]])[0]
        return Followed(tuple(steps), column, self.names(path["names"]), type_oid)

    def names(self, stored: Iterable[Sequence[Any]]) -> tuple[Name, ...]:
        """Leave out those that name something which has been dropped."""
        names = [tuple(map(self._part, name)) for name in stored]
        return tuple(name for name in names if None not in name)

    def _part(self, part: Any) -> Any:
        if isinstance(part, str):
            return part
        table, *places = part
        named = (self.ids[table]["id"], *self._columns(table, places))
        return None if None in (*named, self.description["tables"][table]["name"]) else named

    def _columns(self, table: int, places: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.description["tables"][table]["columns"][place] for place in places)
