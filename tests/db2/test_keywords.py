"""The word lists agree with the server, and every word on them works as an alias."""

import pytest

from sqldi.db2.keywords import POSTGRES_NEEDS_AS, POSTGRES_RESERVED, QUERY_SYNTAX
from sqldi.db2.translation import translate
from support.models import column_of


def keywords(shop, condition):
    return set(column_of(shop, f"SELECT word FROM pg_get_keywords() WHERE {condition}"))


def test_the_lists_are_the_servers(shop):
    assert keywords(shop, "catcode IN ('R', 'T')") == POSTGRES_RESERVED
    assert keywords(shop, "catcode IN ('U', 'C') AND NOT barelabel") == POSTGRES_NEEDS_AS


@pytest.mark.parametrize(
    "query",
    [
        "SELECT N AS {0} FROM (VALUES (1), (3), (2)) T (N) WHERE N > 1 ORDER BY {0} DESC",
        "SELECT {0} FROM (SELECT N {0} FROM (VALUES (3), (1), (2)) T (N)) WHERE 2 * {0} > 2",
        "SELECT {0}.N FROM (VALUES (3), (2)) {0} (N) CROSS JOIN SYSIBM.SYSDUMMY1",
        "SELECT MAX({0}) FROM (VALUES (3), (2)) AS T ({0}) GROUP BY {0}, T.{0} ORDER BY {0} DESC",
        "WITH {0} ({0}) AS (VALUES (3), (2)) SELECT {0}.{0} FROM {0} WHERE {0} IS NOT NULL",
    ],
    ids=["column", "bare column", "table", "column list", "cte"],
)
def test_references_follow_an_alias(shop, query):
    # As bare aliases, ISNULL and NOTNULL would be operators in Db2 too.
    operators = {"isnull", "notnull"} if "N {0}" in query else set()
    for word in sorted((POSTGRES_RESERVED | POSTGRES_NEEDS_AS) - QUERY_SYNTAX - operators):
        translated = translate(query.format(word.upper()))
        assert column_of(shop, translated) == [3, 2], translated
        assert translate(translated) == translated
