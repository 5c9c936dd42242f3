"""What is Db2's alone, and has no translation. PostgreSQL's own error would not say what to do."""

from sqldi.db2.statement import Statement, TokenKind, refusal

_CATALOGS = {
    "sysaiobjects": "Read sqldi.objects.",
    "sysaimodels": "Read sqldi.models.",
    "sysaiconfigurations": "Read sqldi.models, and its options.",
    "sysaicolumnconfig": "Read sqldi.columns.",
    "sysaicolumncenters": "Read sqldi.buckets.",
    "sysaitrainingjobs": "Read sqldi.training_jobs.",
    "systables": "Read information_schema.tables.",
    "tables": "Read information_schema.tables.",
    "syscolumns": "Read information_schema.columns.",
    "columns": "Read information_schema.columns.",
    "sysindexes": "Read pg_indexes.",
    "indexes": "Read pg_indexes.",
    "sysviews": "Read pg_views.",
}
_SCHEMAS = {
    "sysaidb": "The views in the schema sqldi describe the models.",
    "sysibm": "Look in information_schema and pg_catalog.",
    "syscat": "Look in information_schema and pg_catalog.",
    "sysibmadm": "Look in the schema sqldi_perf.",
    "sysfun": "Call PostgreSQL's own function.",
    "sysproc": "For RUNSTATS run ANALYZE, and for a model sqldi.enable_ai_query.",
    "systools": "Call PostgreSQL's own function.",
}
_FUNCTIONS = {
    "add_months": "x + n MONTHS",
    "dayofweek": "EXTRACT(DOW FROM x) + 1",
    "dayofweek_iso": "EXTRACT(ISODOW FROM x)",
    "dayofyear": "EXTRACT(DOY FROM x)",
    "decfloat": "CAST(x AS numeric)",
    "digits": "to_char(abs(x), 'FM0000000000')",
    "julian_day": "EXTRACT(JULIAN FROM x)",
    "last_day": "CAST(date_trunc('month', x) AS date) + 1 MONTH - 1 DAY",
    "listagg": "string_agg(x, ',' ORDER BY y)",
    "locate": "strpos(x, wanted)",
    "midnight_seconds": "EXTRACT(EPOCH FROM CAST(x AS time))",
    "timestamp_format": "to_timestamp(x, format)",
    "timestampdiff": "EXTRACT(EPOCH FROM a) - EXTRACT(EPOCH FROM b)",
    "varchar_format": "to_char(x, format)",
    "week_iso": "EXTRACT(WEEK FROM x)",
}
_PHRASES = {
    "exec sql": "Keep only the statement between it and END-EXEC.",
    "with rollup|cube": "Write GROUP BY ROLLUP (a, b) or CUBE (a, b).",
    "final|old|new table (": "Write WITH changed AS (... RETURNING *) SELECT.",
    "set current": "Remove it. PostgreSQL has no such register.",
    "declare global temporary": "Write CREATE TEMPORARY TABLE.",
    "next|previous value for": "Write nextval('name') or currval('name').",
    "skip locked data": "Write FOR UPDATE SKIP LOCKED.",
    "current timezone": "Write EXTRACT(TIMEZONE FROM now()).",
}


def refuse_leftovers(statement: Statement) -> None:
    found = [
        (dot - 1, statement.name_at(dot - 1), _CATALOGS.get(_word(statement, dot + 1), hint))
        for dot in statement.find(".")
        if (hint := _SCHEMAS.get(_word(statement, dot - 1)))
    ]
    found += [
        (start, range(start, start + 1), f"Write {_FUNCTIONS[statement[start].key]}.")
        for start in statement.find(f"{'|'.join(_FUNCTIONS)} (")
        if statement.is_call(start)
    ]
    found += [
        (start, range(start, start + len(phrase.split())), hint)
        for phrase, hint in _PHRASES.items()
        for start in statement.find(phrase)
        if not statement.matches(start + 2, "as|=")
    ]
    found += [
        (start, statement.name_at(start), "Call sqldi.embeddings('table', 'column').")
        for start in statement.find("dsnaidb .")
        if _word(statement, start + 2).startswith("aidb_")
    ]
    if found:
        start, span, hint = min(found, key=lambda each: each[0])
        written = "".join(statement[p].gap[:1] + statement[p].output for p in span).strip(" (\n\r")
        raise refusal(statement[start].line, f"{written} is Db2's, and cannot be translated.", hint)


def _word(statement: Statement, position: int) -> str:
    token = statement[position]
    return token.key.strip('"').lower() if token.kind is TokenKind.QUOTED_NAME else token.key
