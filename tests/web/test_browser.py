"""The main paths through the pages, in Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.editions import connect
from support.models import create_orders, train_quickly, value_of
from support.shops import PURCHASES, train_purchases
from support.waiting import wait_for

MARKUP = "<img src=x onerror=alert(1)>"
TABLES = f"""
CREATE EXTENSION sqldi_perf CASCADE;
CREATE TABLE "{MARKUP}" AS
SELECT '{MARKUP}' || i % 3 AS "{MARKUP}", i % 3 AS size FROM generate_series(1, 60) AS i;
CREATE VIEW held AS SELECT * FROM orders WHERE pg_advisory_xact_lock_shared(7) IS NOT NULL;
CREATE TABLE folk AS
SELECT i AS id, md5(i % 100 || 'a') AS name, left(md5(i % 100 || 'b'), 9) AS street,
       i % 100 / 9 AS town
FROM generate_series(1, 120) AS i;
CREATE TABLE costs AS
SELECT i AS id, 'v' || i % 4 AS vendor, CASE i WHEN 8 THEN 'k1' ELSE 'k' || i % 4 END AS kind
FROM generate_series(1, 400) AS i;
CREATE TABLE neglected (n int) WITH (autovacuum_enabled = off);
CREATE SEQUENCE nearly_spent AS smallint START 32700; SELECT nextval('nearly_spent');
{PURCHASES}
"""
SHOP = """
CREATE SCHEMA shop;
CREATE TABLE shop.item AS SELECT i AS item, 'k' || i % 3 AS sort FROM generate_series(0, 11) AS i;
ALTER TABLE shop.item ADD PRIMARY KEY (item);
CREATE TABLE shop.line (id int PRIMARY KEY, item int REFERENCES shop.item, size text);
INSERT INTO shop.line SELECT i, i % 12, 's' || i % 4 FROM generate_series(1, 200) AS i;
"""
PAGES = [
    "objects",
    "add",
    "enable?table=orders",
    "model?table=orders",
    "ask?table=orders&column=vendor&value=v1",
    "map?table=orders&column=vendor",
    "clean?table=orders",
    "clean?table=orders&job=matches",
    "sql",
    "performance",
]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def admin(address):
    with connect(address) as db:
        create_orders(db, address)
        db.execute(TABLES)
        train_quickly(address, f'"{MARKUP}"', categorical=[MARKUP])
        train_purchases(address, predict=["colour"])
        yield db


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need Chromium: apt-get install chromium"
    # No name resolves, so nothing can come from the network.
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def page(browser, site):
    """A page that must raise no error, break no policy, and ask no other server."""
    faults = []
    with browser.new_context(base_url=site.root) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request",
            lambda r: site.root in r.url or r.url.startswith("data:") or faults.append(r.url),
        )
        page.goto(site.address)
        yield page
    assert faults == []


def visit(page, place):
    page.goto(f"/#/{place}")
    page.reload()
    expect(page.locator("main h1, main [role=alert], main .empty").first).to_be_visible()
    expect(page.locator(".loading")).to_have_count(0)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def test_from_an_ambiguous_file_to_a_downloaded_answer(page, admin, tmp_path):
    lines = (f"s{n % 6};0{n % 9 + 1}/0{n % 2 + 1}/2024;c{n % 2};{n % 3}\n" for n in range(120))
    (file := tmp_path / "Visits.csv").write_text("Shop;Day;City;Size\n" + "".join(lines))
    assert "token" not in page.url
    follow(page, "Add a file")
    page.get_by_label("File", exact=True).set_input_files(file)
    press(page, "Load")
    press(page, "Load with date order: dmy")
    expect(page.get_by_text("Loaded 120 rows into visits.")).to_be_visible()
    assert value_of(admin, "SELECT max(day)::text FROM visits") == "2024-02-09"

    follow(page, "Enable AI queries")
    page.get_by_label("Kind of day").select_option("ignored")
    page.get_by_label("Predict city").check()
    press(page, "Train")
    follow(page, "Ask a question")
    expect(page.locator("[name=column] option")).to_have_text(["shop", "city", "size"])
    page.get_by_label("Value", exact=True).press_sequentially("s1")
    expect(page.locator("datalist option")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Most like s1")).to_be_visible()
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(5)
    expect(page.locator("pre")).to_contain_text("ai_similarity(shop, 's1')")
    with page.expect_download() as download:
        press(page, "Download as CSV")
    assert Path(download.value.path()).read_text("utf-8-sig").startswith("shop,score,reason")

    follow(page, "Edit in the SQL box")
    page.get_by_label("Query").press("Control+Enter")
    expect(page.get_by_role("heading", name="5 rows")).to_be_visible()
    page.get_by_label("Query").fill("DELETE FROM visits")
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("Use psql")


@pytest.mark.parametrize(
    ("table", "question", "fields", "headline"),
    [
        ("orders", "Dissimilar", {"Value": "c1"}, "Least like c1"),
        ("orders", "Cluster", {"Value": "c1", "Value 2": "c2"}, "Closest to c1, c2"),
        ("orders", "Analogy", {"A": "c1", "B": "v1", "C": "c12"}, "c1 is to v1 as c12"),
        ("orders", "Outliers", {"Only rows where": "kind = 'food'"}, "The least typical"),
        ("purchases", "Predict", {"Of the row whose id is": "1"}, "colour is likely"),
        ("purchases", "Recommend", {"Value": "1"}, "Recommended for 1"),
    ],
)
def test_each_question(page, table, question, fields, headline):
    visit(page, f"ask?table={table}")
    follow(page, question)
    expect(page.locator(".pills [aria-current]")).to_have_text(question)
    for label, text in fields.items():
        page.get_by_label(label, exact=True).fill(text)
    press(page, "Ask")
    expect(page.get_by_role("heading", name=headline)).to_be_visible()
    first = page.locator("tbody tr").first.inner_text()
    page.reload()
    expect(page.locator("tbody tr").first).to_have_text(first, use_inner_text=True)


def test_a_training_outlasts_its_page_and_can_be_cancelled(page, admin):
    visit(page, "enable?table=held")
    for should_cancel in (True, False):
        admin.execute("SELECT pg_advisory_lock(7)")
        press(page, "Train")
        expect(page.get_by_role("progressbar")).to_be_visible()
        if should_cancel:
            press(page, "Cancel")
            expect(page.get_by_text("It was cancelled.")).to_be_visible()
        else:
            page.close()
        admin.execute("SELECT pg_advisory_unlock(7)")
    wait_for(admin, "sqldi._has_model('held')")


def test_a_composite_key_and_related_tables_are_kept_when_training_again(page, admin):
    admin.execute(SHOP)
    trained = """SELECT options -> 'key', options -> 'follow' FROM sqldi.models
                 WHERE object = 'shop.line'::regclass AND deployed"""
    for version in (1, 2):
        visit(page, "enable?table=shop.line")
        if version == 1:
            page.get_by_label("Kind of item", exact=True).select_option("key")
            page.get_by_text("Options").click()
            page.get_by_label("Follow foreign keys").check()
        press(page, "Train")
        expect(page.get_by_text(f"Version {version} of the model")).to_be_visible()
        assert admin.execute(trained).fetchone() == (["id", "item"], True)
    follow(page, "Ask a question")
    page.get_by_label("Value", exact=True).fill("(1,1)")
    press(page, "Ask")
    expect(page.locator("tbody tr")).to_have_count(10)
    follow(page, "Edit in the SQL box")
    press(page, "Run")
    expect(page.get_by_role("heading", name="10 rows")).to_be_visible()


def test_refresh_roll_back_and_export(page):
    visit(page, "model?table=purchases")
    expect(page.get_by_text("Predicting colour")).to_be_visible()
    press(page, "Refresh")
    press(page, "Roll back to 1")
    expect(page.get_by_role("row", name=re.compile("Version 1 deployed"))).to_be_visible()
    with page.expect_download() as download:
        press(page, "Export version 2")
    assert download.value.suggested_filename == "purchases-2.sqldi"


def test_the_map_is_searched_and_zoomed_by_keyboard(page):
    visit(page, "map?table=orders&column=vendor&k=2")
    expect(page.locator("circle[data-segment='1']")).to_have_count(10)
    page.get_by_label("Find a value").fill("v7")
    page.keyboard.press("Enter")
    expect(page.locator("circle.chosen")).to_have_text("v7")
    dot = page.locator("circle:not(.chosen)").first
    for key in ("+", "ArrowLeft"):
        before = dot.get_attribute("cx")
        page.get_by_role("img", name="Map of the values").press(key)
        assert dot.get_attribute("cx") != before
    page.reload()
    expect(page.locator("circle.chosen")).to_have_text("v7")


def test_suspect_cells(page):
    visit(page, "clean?table=costs")
    page.get_by_label("Column").select_option("kind")
    press(page, "Check")
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("^8kindk1k0"))


def test_matches_are_accepted_and_rejected(page, admin):
    visit(page, "clean?table=folk&job=matches")
    press(page, "Match")
    pairs = page.locator("section", has_text="likely the same")
    for place, (label, verdict) in enumerate([("Accept", "accepted"), ("Reject", "rejected")]):
        pairs.nth(place).get_by_role("button", name=label).click()
        expect(pairs.nth(place)).to_contain_text(verdict)
    decisions = "SELECT array_agg(same ORDER BY same) FROM folk_matches_decisions"
    assert value_of(admin, decisions) == [False, True]
    press(page, "More pairs")
    expect(pairs).to_have_count(20)
    follow(page, "Decided")
    expect(pairs).to_have_count(2)
    pairs.filter(has_text="rejected").get_by_role("button", name="Undo").click()
    expect(pairs.filter(has_text="rejected")).to_have_count(0)
    assert value_of(admin, decisions) == [True]


def test_findings_and_history(page, admin):
    visit(page, "performance")
    expect(page.locator(".findings")).to_contain_text("nearly_spent")
    expect(page.get_by_text("too little history")).to_be_visible()
    for _ in range(3):
        admin.execute("SELECT sqldi_perf.take_snapshot(), pg_sleep(1)")
    page.reload()
    expect(page.get_by_role("img", name="Transactions a second")).to_be_visible()


def test_markup_in_names_and_values_stays_text(page):
    visit(page, "objects")
    follow(page, f'"{MARKUP}"')
    page.get_by_label("Value", exact=True).fill(f"{MARKUP}1")
    press(page, "Ask")
    expect(page.locator("tbody tr").first).to_contain_text(MARKUP)
    for tab, shown in [("Enable", "Columns"), ("Map", "3 values of")]:
        assert page.locator("main img").count() == 0
        follow(page, tab)
        expect(page.get_by_role("heading", name=shown)).to_be_visible()
    assert page.locator("main img").count() == 0


@pytest.mark.parametrize("place", PAGES)
def test_a_page_fits_a_narrow_window_and_names_its_controls(page, place):
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, place)
    assert page.get_by_role("alert").all_inner_texts() == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    controls = page.locator("input, select, textarea")
    assert controls.evaluate_all("all => all.every(c => c.labels.length || c.ariaLabel)")


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("ask?table=neglected", "no model yet"),
        ("ask?table=orders&question=predict", "predicts no column"),
        ("ask?table=orders&column=vendor&value=nobody", "Try again"),
        ("enable?table=neglected", "no rows"),
        ("model?table=missing", "Try again"),
        ("objects?search=zzz", "No table or view"),
        ("nowhere", "No such page"),
    ],
)
def test_empty_and_error_states(page, place, text):
    visit(page, place)
    expect(page.locator("main")).to_contain_text(text)


@pytest.mark.parametrize(
    "place", ["sql?sql=", "ask?table=orders&column=id&where=", "map?table=orders&where="]
)
def test_sql_in_a_link_waits_for_a_click(page, place):
    asked = []
    page.on("request", lambda request: asked.append(f"{request.url} {request.post_data}"))
    visit(page, f"{place}smuggled")
    assert [each for each in asked if "/api/" in each]
    assert not [each for each in asked if "/api/" in each and "smuggled" in each]


def test_the_openapi_page_needs_no_network(page):
    follow(page, "API")
    expect(page.get_by_text("/api/objects", exact=True)).to_be_visible()
