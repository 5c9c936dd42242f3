"""docs/performance-views.md runs as written, and leaves nothing out."""

import re

from support.models import column_of
from support.servers import REPOSITORY

PAGE = (REPOSITORY / "docs" / "performance-views.md").read_text()


def test_its_sql_gives_the_answers_that_its_comments_promise(perf):
    perf.execute("SET search_path = public; CREATE TABLE flights (dest text)")
    script = "".join(re.findall(r"(?ms)^```sql\n(.*?)^```", PAGE))
    statements = re.findall(r"(?s)(.*?;)(?: +-- ([^\n]*))?\n", script)
    assert len(statements) == script.count(";") > 0
    for statement, promised in statements:
        answers = [str(row[0]) for row in perf.execute(statement)]
        assert answers, statement
        if promised:
            assert answers == promised.split(", ")


def test_it_names_every_view_and_function(perf):
    public = """
        SELECT name FROM (SELECT viewname FROM pg_views WHERE schemaname = 'sqldi_perf'
                          UNION SELECT proname FROM pg_proc
                          WHERE pronamespace = 'sqldi_perf'::regnamespace) n (name)
        WHERE NOT starts_with(name, '_') AND name <> 'schema_version'"""
    names = column_of(perf, public)
    assert "findings" in names
    assert [name for name in names if not re.search(rf"[`.]{name}\b", PAGE)] == []


def test_its_links_lead_to_its_headings():
    headings = re.findall(r"(?m)^#+ (.*)", PAGE)
    anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
    assert set(re.findall(r"\]\(#(.*?)\)", PAGE)) <= anchors
