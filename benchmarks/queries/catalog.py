"""The queries, written as a user would. Their shapes follow Db2's published workload."""

from psycopg import sql

from benchmarks.datasets import LOANS, PAYMENTS
from benchmarks.queries.bench import Bench
from benchmarks.queries.query import Query, Score
from benchmarks.queries.scores import Scores

_AS_IBM_WRITES_IT = """
SELECT * FROM (SELECT DISTINCT vendor, {{score}} AS score FROM payments) AS scored
WHERE trim(vendor) <> {vendor}
ORDER BY score DESC NULLS LAST FETCH FIRST 10 ROWS ONLY"""

_WITH_SUMS = """
SELECT vendor, sum(amount) AS total, {score} AS score
FROM payments GROUP BY vendor
ORDER BY score DESC NULLS LAST LIMIT 10"""

_WITH_LOOK_UP = """
SELECT DISTINCT vendor, {score} AS score
FROM payments JOIN agencies USING (agency)
WHERE department = 'DEPARTMENT 03'
ORDER BY score DESC NULLS LAST LIMIT 10"""

_MONTHLY_RANKING = """
SELECT extract(month FROM paid_on) AS month, vendor, sum(amount) AS total,
       rank() OVER (PARTITION BY extract(month FROM paid_on) ORDER BY sum(amount) DESC), score
FROM payments
JOIN (SELECT DISTINCT vendor, {score} AS score
      FROM payments ORDER BY score DESC NULLS LAST LIMIT 10) AS nearest USING (vendor)
GROUP BY month, vendor, score
ORDER BY month, rank, vendor"""

_MOST_AND_LEAST = """
(SELECT DISTINCT 'most' AS side, vendor, {score} AS score
 FROM payments ORDER BY score DESC NULLS LAST LIMIT 10)
UNION ALL
(SELECT DISTINCT 'least', vendor, {score} AS score
 FROM payments ORDER BY score LIMIT 10)
ORDER BY score DESC"""

_JOINED_BACK = """
SELECT vendor, count(*) AS payments, sum(amount) AS total, score
FROM payments
JOIN (SELECT DISTINCT vendor, {score} AS score
      FROM payments ORDER BY score DESC NULLS LAST LIMIT 10) AS members USING (vendor)
GROUP BY vendor, score
ORDER BY score DESC"""

# For each of the queries above: the same with its ten vendors written in, and so with no score.
WRITTEN_IN = {
    _WITH_SUMS: "SELECT vendor, sum(amount) FROM payments WHERE vendor IN ({}) GROUP BY vendor",
    _WITH_LOOK_UP: """SELECT DISTINCT vendor FROM payments JOIN agencies USING (agency)
                      WHERE department = 'DEPARTMENT 03' AND vendor IN ({})""",
    _JOINED_BACK: """SELECT vendor, count(*), sum(amount) FROM payments
                     WHERE vendor IN ({}) GROUP BY vendor""",
}


def top_ten(
    score: Score,
    name: str = "distinct top 10",
    source: str | None = None,
    order: str = "DESC NULLS LAST",
) -> Query:
    column = sql.Identifier(score.dataset.column).as_string()
    relation = sql.Identifier(source or score.dataset.table).as_string()
    template = (
        f"SELECT DISTINCT {column}, {{score}} AS score FROM {relation} "
        f"ORDER BY score {order} LIMIT 10"
    )
    return Query(name, template, score)


def as_ibm_writes_it(scores: Scores) -> Query:
    template = _AS_IBM_WRITES_IT.format(vendor=sql.Literal(scores.examples[0]).as_string())
    return Query("as IBM writes it", template, scores.similarity())


def every_row(score: Score) -> Query:
    table = sql.Identifier(score.dataset.table).as_string()
    return Query("sum of every row's score", f"SELECT sum({{score}}) FROM {table}", score)


def workload(bench: Bench) -> list[Query]:
    vendors, loans = Scores.of(bench, PAYMENTS), Scores.of(bench, LOANS)
    return [
        top_ten(vendors.similarity(), "similarity: distinct top 10"),
        Query("similarity: with sums per vendor", _WITH_SUMS, vendors.similarity()),
        Query("similarity: joined to a look-up table", _WITH_LOOK_UP, vendors.similarity()),
        Query("similarity: inside a monthly ranking", _MONTHLY_RANKING, vendors.similarity(), ()),
        Query(
            "similarity: most and least, across two columns",
            _MOST_AND_LEAST,
            vendors.similarity_across_columns(),
            cut_rows=(9, 10),
        ),
        *(
            Query(f"cluster of {size}: joined back for totals", _JOINED_BACK, vendors.cluster(size))
            for size in (1, 2, 3)
        ),
        top_ten(vendors.analogy(), "analogy: distinct top 10"),
        Query("analogy: joined to a look-up table", _WITH_LOOK_UP, vendors.analogy()),
        top_ten(loans.similarity(), "loans, through a view: similarity", "performing_loans"),
        top_ten(loans.cluster(3), "loans, through a view: cluster of 3", "performing_loans"),
        top_ten(loans.analogy(), "loans, through a view: analogy", "performing_loans"),
    ]
