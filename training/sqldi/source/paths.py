"""Ways from a table to others, along foreign keys."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from typing import TypeAlias

from sqldi.errors import InputError
from sqldi.pg.relation import Relation
from sqldi.pg.session import Connection
from sqldi.spelling import option

# Texts, (table,) and (table, column). A table is its OID, so that the name can follow a rename.
Name: TypeAlias = tuple[str | tuple[int] | tuple[int, str], ...]

_DEEPEST = 5
_MOST_PATHS = 16
_DEEPEST_ASKED = 8

# A partitioned table's key is repeated for each partition, which is no table of its own here.
_FOREIGN_KEYS = """
SELECT far.oid, nspname, far.relname, is_down,
       ARRAY(SELECT attname::text FROM unnest(near_key) WITH ORDINALITY AS k (number, place)
             JOIN pg_attribute ON (attrelid, attnum) = (near_id, number) ORDER BY place),
       ARRAY(SELECT attname::text FROM unnest(far_key) WITH ORDINALITY AS k (number, place)
             JOIN pg_attribute ON (attrelid, attnum) = (far_id, number) ORDER BY place),
       bool_and(pg_has_role(far.relowner, near.relowner, 'MEMBER')
                OR pg_has_role(near.relowner, far.relowner, 'MEMBER'))
FROM pg_constraint c LEFT JOIN pg_constraint above ON above.oid = c.conparentid,
LATERAL (VALUES (false, c.conrelid, c.conkey, c.confrelid, c.confkey, above.conrelid),
                (true, c.confrelid, c.confkey, c.conrelid, c.conkey, above.confrelid))
    AS side (is_down, near_id, near_key, far_id, far_key, above_id)
JOIN pg_class near ON near.oid = near_id JOIN pg_class far ON far.oid = far_id
JOIN pg_namespace n ON n.oid = far.relnamespace
WHERE c.contype = 'f' AND near_id = %s::oid AND above_id IS DISTINCT FROM near_id
  AND far.relkind IN ('r', 'p') AND (above.oid IS NULL OR NOT far.relispartition)
GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY is_down, far.relname, nspname, 5, 6
"""


@dataclass(frozen=True)
class Step:
    """A join of the columns `near`, of the table before, with the columns `far` of `table`."""

    table: int
    # Whether it leads to children, of which a row may have many.
    is_down: bool
    near: tuple[str, ...]
    far: tuple[str, ...]


@dataclass(frozen=True)
class Path:
    steps: tuple[Step, ...] = ()
    name: Name = ()
    text: str = ""

    @property
    def has_many_rows(self) -> bool:
        return any(step.is_down for step in self.steps)


@dataclass(frozen=True)
class _Way:
    step: Step
    name: Name
    text: str
    # What else a user may call it, though that may fit other ways too.
    other_texts: tuple[str, ...] = ()
    # Any role with REFERENCES can add a child, whose indexes would run that role's functions.
    is_strangers: bool = False

    def after(self, path: Path) -> Path:
        dot = ["."] if path.steps else []
        text = "".join([path.text, *dot, self.text])
        return Path((*path.steps, self.step), (*path.name, *dot, *self.name), text)


class ForeignKeys:
    def __init__(self, connection: Connection, relation: Relation) -> None:
        self._connection = connection
        self._relation = relation
        self._ways_from = cache(self._read_ways)

    def around(self, ignored: Collection[str]) -> list[Path]:
        """Return the nearest paths that go down to children, up to parents, or down and then up."""
        found: list[Path] = []
        ends = [Path()]
        for _ in range(_DEEPEST):
            ends = [longer for path in ends for longer in self._onward(path, ignored)]
            found += (ends := ends[: _MOST_PATHS - len(found)])
        if not found:
            if ways := [way for way in self._ways_from(self._relation.oid) if way.is_strangers]:
                raise InputError(
                    f"Only other roles' tables refer to {self._relation.name}.",
                    f"If you trust their owners, name them in {option('follow_paths')}: "
                    + ", ".join(way.text for way in ways),
                )
            raise InputError(
                f"{self._relation.name} has no foreign keys to follow, and none refers to it.",
                "Add them, as with ALTER TABLE ... ADD FOREIGN KEY (...) REFERENCES ... NOT VALID. "
                f"Or train a view that joins the tables, without {option('follow')}.",
            )
        return found

    def named(self, text: str) -> list[Path]:
        """Return the paths that a text means. It means several if it does not say which key."""
        found = list(self._matches(Path(), text))
        if not found:
            raise self._unknown(text)
        return found

    def with_beginnings(self, paths: Sequence[Path]) -> list[Path]:
        """Return the paths with all that lead to them, the shorter first."""
        every = []
        for whole in paths:
            path = Path()
            for step in whole.steps:
                way = next(way for way in self._ways_from(self._end(path)) if way.step == step)
                every.append(path := way.after(path))
        return sorted(dict.fromkeys(every), key=lambda path: len(path.steps))

    def _end(self, path: Path) -> int:
        return path.steps[-1].table if path.steps else self._relation.oid

    def _onward(self, path: Path, ignored: Collection[str]) -> Iterator[Path]:
        # A path ends where it meets a table for the second time.
        visited = [self._relation.oid, *(step.table for step in path.steps)]
        if visited[-1] in visited[:-1]:
            return
        for way in self._ways_from(visited[-1]):
            step = way.step
            if way.is_strangers:
                continue
            if not path.steps:
                if step.is_down or not set(step.near) & set(ignored):
                    yield way.after(path)
            elif not _goes_back(path, step, visited[-2]) and (
                path.steps[-1].is_down or not step.is_down
            ):
                yield way.after(path)

    def _matches(self, path: Path, text: str) -> Iterator[Path]:
        for way in self._ways_from(self._end(path)) if len(path.steps) < _DEEPEST_ASKED else ():
            for spelling in dict.fromkeys((way.text, *way.other_texts)):
                if text == spelling:
                    yield way.after(path)
                elif text.startswith(f"{spelling}."):
                    yield from self._matches(way.after(path), text[len(spelling) + 1 :])

    def _unknown(self, text: str) -> InputError:
        known, reached = text, [Path()]
        while known := known.rpartition(".")[0]:
            if found := list(self._matches(Path(), known)):
                reached = found
                break
        path = reached[0]
        onward = [way.after(path).text for way in self._ways_from(self._end(path))]
        guess = "".join(f"Did you mean {x}? " for x in get_close_matches(text.lower(), onward, 1))
        if len(path.steps) == _DEEPEST_ASKED:
            hint = f"Give a path of up to {_DEEPEST_ASKED} steps."
        elif onward:
            hint = f"{guess}A path names each table on its way. It can go to: {', '.join(onward)}."
        else:
            hint = f"{self._relation.name} has no foreign keys, and none refers to it. Add them."
        return InputError(f'No foreign keys lead from {self._relation.name} along "{text}".', hint)

    def _read_ways(self, table: int) -> list[_Way]:
        """A way has its table's name, or its key's where that is not enough to tell it."""
        rows = self._connection.execute(_FOREIGN_KEYS, [table]).fetchall()
        uses = Counter(name for _, _, name, *_ in rows)
        ways: list[_Way] = []
        for other, schema, table_name, is_down, near, far, is_kin in rows:
            holder, key = (other, far) if is_down else (table, near)
            columns: Name = tuple(part for name in key for part in (",", (holder, name)))[1:]
            listed = ",".join(key)
            name: Name = ((other,),)
            step = Step(other, is_down, tuple(near), tuple(far))
            way = _Way(step, name, table_name, is_strangers=is_down and not is_kin)
            if uses[table_name] > 1 and is_down:
                way = replace(way, name=(*name, "(", *columns, ")"), text=f"{table_name}({listed})")
            elif uses[table_name] > 1 and len(key) > 1:
                way = replace(way, name=("(", *columns, ")"), text=f"({listed})")
            elif uses[table_name] > 1:
                way = replace(way, name=columns, text=listed)
            if any(way.text == earlier.text for earlier in ways):
                way = replace(way, name=(f"{schema}:", *way.name), text=f"{schema}:{way.text}")
            by_key = f"{table_name}({listed})" if is_down else listed
            ways.append(replace(way, other_texts=(table_name, f"{schema}.{table_name}", by_key)))
        return ways


def _goes_back(path: Path, step: Step, before: int) -> bool:
    last = path.steps[-1]
    return step == Step(before, not last.is_down, last.far, last.near)
