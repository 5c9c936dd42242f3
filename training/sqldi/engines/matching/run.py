"""A match from its tables' names to its result. If it fails, the former result stays."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqldi.engines.matching.decisions import decided_pairs
from sqldi.engines.matching.lines import result_lines
from sqldi.engines.matching.lists import Listed, read_rows, read_spellings
from sqldi.engines.matching.request import MatchRequest
from sqldi.engines.matching.result import ResultTable, key_note
from sqldi.engines.plan import require_columns
from sqldi.errors import InputError
from sqldi.model.matching.comparing import Field
from sqldi.model.matching.matcher import Problem, match
from sqldi.model.pairing import Group, field_of, pair_columns
from sqldi.pg.reading import again_if_changed, reading, require_unchanged
from sqldi.pg.relation import Relation, find_relation
from sqldi.pg.session import Connection, fetch_row, matching_session
from sqldi.query.row_vectors import unit_vectors, usable_model
from sqldi.source.profile import count_rows
from sqldi.source.records import Allowance
from sqldi.source.snapshot import Source, closed_if_busy
from sqldi.spelling import option
from sqldi.store.jobs import Job, take_up
from sqldi.store.queue import Claim

# Hears the phase, and the share of the whole run that is done. It raises to end the run.
Advance = Callable[[str, float], None]

_READ, _MATCHED = 0.1, 0.9
_VECTOR_BYTES = 64 << 20
_IS_REQUESTER = "SELECT requested_by = current_user FROM sqldi._owned_jobs WHERE job_id = %s"


@dataclass(frozen=True)
class MatchResult:
    table: str
    decisions: str
    lines: int
    # The clusters that have more than one line, and the lines in them.
    clusters: int
    matched: int
    notes: list[str]


@dataclass(frozen=True)
class _Input:
    lists: list[Listed]
    names: list[str]
    fields: list[Field]
    embeddings: NDArray[np.float16] | None
    notes: list[str]


def run_match(dsn: str, request: MatchRequest, advance: Advance) -> MatchResult:
    with matching_session(dsn) as connection:
        return _run(connection, request, advance, lambda: None)


def run_claimed_match(dsn: str, claim: Claim) -> None:
    """Run a queued job. The worker that claimed it records any failure."""
    with matching_session(dsn) as connection, matching_session(dsn) as reporting:
        take_up(connection, claim)
        # The job names further tables, so it must not gain rights by a change of its table's owner.
        if not fetch_row(connection, _IS_REQUESTER, [claim.job_id])[0]:
            raise InputError(
                f"The match was queued by another role than the owner of {claim.table}.",
                "Queue it again as the owner.",
            )
        request = MatchRequest(str(claim.object_id), **claim.options)
        seconds: dict[str, float] = {}
        heard = time.perf_counter()
        with closing(Job(reporting, claim.job_id, claim, [connection])) as job:

            def advance(phase: str, share: float) -> None:
                nonlocal heard
                before, heard = heard, time.perf_counter()
                seconds[phase] = seconds.get(phase, 0) + heard - before
                job.advance(phase, 100 * share)

            _run(connection, request, advance, partial(job.succeed, connection, seconds, None))


def _run(
    connection: Connection, request: MatchRequest, advance: Advance, commit: Callable[[], None]
) -> MatchResult:
    """`commit` is called last in the transaction that writes the result."""
    request.check()
    tables = [request.table] if request.other is None else [request.table, request.other]
    relations = [find_relation(connection, table) for table in tables]
    if len({relation.oid for relation in relations}) < len(relations):
        raise InputError(
            f"{relations[0].name} is named twice.", "To match a table with itself, name it once."
        )
    result = ResultTable(connection, request.into, relations)
    decisions = result.decisions()
    advance("read", 0)
    given = again_if_changed(partial(_read, connection, relations, request, advance))
    pa.default_memory_pool().release_unused()
    lists, has_usual = given.lists, request.column is not None
    keys = [each.key for each in lists]
    result.rehearse(keys, has_usual=has_usual)
    decided = decided_pairs(decisions, lists, result.decisions_name, one_to_one=request.one_to_one)

    advance("match", _READ)
    problem = Problem(
        given.fields,
        first_rows=len(lists[0].keys) if len(lists) > 1 else None,
        same=decided.same,
        different=decided.different,
        embeddings=given.embeddings,
        min_probability=float(request.min_probability),
        one_to_one=bool(request.one_to_one),
        are_spellings=has_usual,
    )
    matches = match(problem, lambda share: advance("match", _READ + (_MATCHED - _READ) * share))

    notes = [*given.notes, *decided.notes]
    lines = result_lines(
        lists, given.names, matches, lambda done: advance("write", _MATCHED + (1 - _MATCHED) * done)
    )
    with connection.transaction(), closed_if_busy(connection):
        result.replace(keys, lines, " ".join(notes), has_usual=has_usual)
        commit()
    sizes = np.bincount(matches.clusters)
    shared = sizes[sizes > 1]
    return MatchResult(
        result.name, result.decisions_name, int(sizes.sum()), len(shared), int(shared.sum()), notes
    )


def _read(
    connection: Connection, relations: Sequence[Relation], request: MatchRequest, advance: Advance
) -> _Input:
    is_single = len(relations) == 1
    with reading(connection, *relations), closed_if_busy(connection):
        sources = [Source(connection, relation) for relation in relations]
        request = request.with_stored_names([source.columns for source in sources])
        named = list(request.columns or ())
        expected = _require_matchable(sources, request)
        models = [usable_model(connection, relation) for relation in relations]
        allowance = Allowance()

        def report() -> None:
            advance("read", _READ * allowance.rows / max(expected, allowance.rows))

        lists = [
            read_rows(source, model, named, allowance, report, has_vectors=is_single)
            if request.column is None
            else read_spellings(source, model, request.column, allowance, report)
            for source, model in zip(sources, models, strict=True)
        ]
        # Two models' vectors cannot be compared. Nor should columns count that were not named.
        embeddings, tokens = None, lists[0].tokens
        if is_single and models[0] and not named and tokens.null_count < len(tokens):
            embeddings = unit_vectors(models[0], lists[0].key.facts.name, tokens, _VECTOR_BYTES)
        require_unchanged(connection)

    groups = _groups(lists, named)
    names = [_name(group) for group in groups]
    notes = [f"Compared {', '.join(names)}."]
    for side, (each, source) in enumerate(zip(lists, sources, strict=True)):
        used = {cells.name for group in groups for cells in group[side]}
        used |= {key.facts.name for key in (each.key, *each.key.parts)}
        left = [n for n, c in source.columns.items() if n not in used and not c.parts]
        if request.column is None:
            notes.append(key_note(each.relation.name, each.key.facts.name))
            if left := [name for name in left if not named or name in named]:
                notes.append(f"Left out of {each.relation.name}: {', '.join(left)}.")
    if embeddings is not None:
        notes.append("The model's vectors were used too.")
    fields = [field_of(group) for group in groups]
    lists = [replace(each, columns=[], tokens=pa.nulls(0)) for each in lists]
    return _Input(lists, names, fields, embeddings, notes)


def _require_matchable(sources: Sequence[Source], request: MatchRequest) -> int:
    """Return about how many rows there are."""
    for name in request.columns or ():
        if not any(name in source.columns for source in sources):
            require_columns(sources[0], [name])
    for source in sources:
        require_columns(source, [] if request.column is None else [request.column])
        if not source.has_rows():
            raise InputError(f"{source.relation.name} has no rows.", "Load some rows.")
    if request.column is not None:
        return 1
    rows = sum(map(count_rows, sources))
    Allowance().take(rows)
    return rows


def _groups(lists: Sequence[Listed], named: Sequence[str]) -> list[Group]:
    for each in lists:
        if not len(each.keys):
            raise InputError(
                f'Column "{each.key.facts.name}" of {each.relation.name} has no values.',
                f"Name another in {option('column')}.",
            )
    if len(lists) == 1:
        groups: list[Group] = [[[cells]] for cells in lists[0].columns if not cells.is_identifier]
        if not groups:
            raise InputError(
                f"{lists[0].relation.name} has nothing to compare besides keys and structured "
                "columns.",
                f"Name the columns to compare in {option('columns')}.",
            )
        return groups
    if groups := pair_columns(lists[0].columns, lists[1].columns, named):
        return groups
    first, second = (
        f"{each.relation.name} ({', '.join(cells.name for cells in each.columns) or 'only keys'})"
        for each in lists
    )
    raise InputError(
        f"{first} and {second} have nothing comparable: no columns share a name or their values.",
        "Give the columns that belong together the same name, for example in a view.",
    )


def _name(group: Group) -> str:
    return " / ".join(dict.fromkeys(" + ".join(cells.name for cells in side) for side in group))
