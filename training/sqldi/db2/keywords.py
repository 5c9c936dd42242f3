"""The classes of SQL words that the translation tells apart."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Not usable as a table's or column's name: categories R and T of pg_get_keywords().
POSTGRES_RESERVED = _words("""
    all analyse analyze and any array as asc asymmetric authorization binary both case cast check
    collate collation column concurrently constraint create cross current_catalog current_date
    current_role current_schema current_time current_timestamp current_user default deferrable desc
    distinct do else end except false fetch for foreign freeze from full grant group having ilike in
    initially inner intersect into is isnull join lateral leading left like limit localtime
    localtimestamp natural not notnull null offset on only or order outer overlaps placing primary
    references returning right select session_user similar some symmetric system_user table
    tablesample then to trailing true union unique user using variadic verbose when where window
    with
""")

# Usable as names, but as a result column's alias only after AS.
POSTGRES_NEEDS_AS = _words("""
    char character day filter hour minute month over precision second varying within without year
""")

# These are query syntax in Db2 as well, so they are never taken for aliases.
QUERY_SYNTAX = _words("""
    all and as case distinct else except fetch for from group having in intersect into is join like
    not null on or order select then union using when where with
""")

# Reserved words that are whole expressions.
POSTGRES_VALUES = _words("""
    current_catalog current_date current_role current_schema current_time current_timestamp
    current_user false localtime localtimestamp session_user system_user true user
""")

BEFORE_OPERAND = _words("""
    all and between by case concat distinct else escape from having in is join like not on or return
    select then values when where
""")

AGGREGATES = _words("""
    array_agg avg corr correlation count count_big covar_pop covar_samp covariance covariance_samp
    listagg max median min percentile_cont percentile_disc regr_avgx regr_avgy regr_count
    regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy stddev stddev_pop stddev_samp
    string_agg sum var var_pop var_samp variance variance_samp xmlagg
""")

# The functions that take a field, and the type that has it.
FIELDS = dict.fromkeys(("year", "quarter", "month", "day"), "date") | dict.fromkeys(
    ("hour", "minute", "second"), "time"
)
DURATION_UNITS = _words("""
    year years month months day days hour hours minute minutes second seconds
    microsecond microseconds
""")

AI_FUNCTIONS = _words("ai_analogy ai_commonality ai_semantic_cluster ai_similarity")
