"""The what-if functions against the figures that IBM published, and those figures themselves."""

import pytest

from support.editions import connect
from support.models import refusal_of, value_of
from support.perf import perf_database, rows_of

# The call, what its formula gives to the digits shown, and the published figure.
CHECKS = [
    ("whatif_itr(202.13, 69.33)", "291.55", 291.55),
    ("whatif_itr(186.98, 84.11, 2, 2)", "222.30", 222.30),
    ("whatif_itr(168.39, 74.21, 2, 4)", "403", 407.02),
    ("whatif_response_time(1792, 164.77)", "0.876", 0.876),
    ("whatif_response_time(3360, 294.63)", "1.404", 1.404),
    ("whatif_response_time(6000, 531.08)", "1.298", 1.298),
    ("whatif_data_sharing(9482.609, 12891.666, 2)", "32.0", 32.0),
    ("whatif_data_sharing(10835.091, 15417.941, 2)", "28.85", 28.8),
    ("whatif_distance(5, 49)", "495", 500),
    ("whatif_ziip(4, 80.56, 4, 83.27)", "50.83", 50.83),
    ("whatif_ziip(4, 68.70, 4, 78.42)", "53.30", 53.30),
    ("whatif_ziip(3, 62.84, 3, 68.37)", "52.11", 52.11),
    ("(whatif_zhyperlink(28)).elapsed_saved_pct", "50.0", 50),
    ("(whatif_zhyperlink(28)).extra_cpu_pct", "13.8", 13.8),
    ("(whatif_zhyperlink(7.5)).elapsed_saved_pct", "23.0", 23),
    ("(whatif_zhyperlink(7.5)).extra_cpu_pct", "5.0", 5),
    ("whatif_wait_cut('{44.4}', '{54}')", "24.0", 24),
    ("whatif_wait_cut('{25.9, 1.9}', '{100, 100}')", "27.8", 27.4),
    ("(whatif_list_prefetch(32, 4, 3.5)).ms", "112", 112),
    ("(whatif_list_prefetch(32, 4.1, 1000 / 1066.0)).mb_per_s", "4.4", 4.4),
    ("(whatif_list_prefetch(32, 4.1, 1000 / 2285.0)).mb_per_s", "9.4", 9.4),
    ("whatif_ftb(4, 1)", "60.0", 59.4),
    ("whatif_ftb(4, 6)", "30.0", 29.4),
    ("whatif_ftb(4.2, 100)", "3.1", 2.7),
    ("whatif_huffman(59, 75)", "39.0", 40),
    ("whatif_huffman(54, 59)", "10.9", 10.44),
    ("whatif_encryption(0, 6.1e6, 4, 1) / 100", "6.9", 6.905),
    ("whatif_encryption(0, 0.8e6, 32, 1) / 100", "2.8", 2.802),
    ("whatif_encryption(25000, 27000, 4, 12)", "0.46", 0.4),
]

WORKED_EXAMPLES = {
    "whatif_distance(40, 49)": 530,
    "whatif_itr(100, 50, cpus => 2, new_cpus => 8, exponent => 0.5)": 400,
    "whatif_response_time(100, 50, think_s => 0)": 2,
    "whatif_distance(5, 10, round_trips => 2)": 205,
    "whatif_zhyperlink(10, spin_us => 20, avoided_us => 25)": -50,
    "(whatif_list_prefetch(32, 8, 2, in_flight => 16)).mb_per_s": 64,
    "whatif_encryption(1e5, 0, 18, 1)": 35,
    "whatif_wait_cut('{}', '{}')": 0,
    "whatif_wait_cut('{10, NULL}', '{50, 50}')": None,
    "whatif_ziip(4, 0, 4, 0)": None,
    "whatif_itr(100, NULL)": None,
}

REFUSALS = {
    "whatif_itr(100, 0)": "busy cannot be 0",
    "whatif_itr(100, 101)": "busy cannot be 101",
    "whatif_itr(100, 50, 0, 2)": "cpus cannot be 0",
    "whatif_itr(100, 50, 1, 2, 1.5)": "exponent cannot be 1.5",
    "whatif_response_time(10, 100)": "cannot make 100 requests",
    "whatif_data_sharing(100, 150, 0.5)": "members cannot be 0.5",
    "whatif_ziip(4, 120, 4, 50)": "cp_busy cannot be 120",
    "whatif_wait_cut('{60, 60}', '{10, 10}')": "add up to 120",
    "whatif_wait_cut('{60}', '{10, 10}')": "cuts has 2",
    "whatif_wait_cut('{60}', '{110}')": "a cut cannot be 110",
    "whatif_wait_cut('{NaN}', '{10}')": "a share cannot be NaN",
    "whatif_list_prefetch(32, 4, 0)": "ms_per_io cannot be 0",
    "whatif_ftb(0.5, 1)": "levels cannot be 0.5",
    "whatif_huffman(100, 50)": "old_saved cannot be 100",
    "whatif_encryption(1, 1, 64, 1)": "page_kb cannot be 64",
}


@pytest.fixture(scope="module")
def db(perf_server):
    with perf_database(perf_server) as dsn, connect(dsn) as connection:
        yield connection


@pytest.mark.parametrize(("call", "expected", "published"), CHECKS, ids=[c[0] for c in CHECKS])
def test_a_published_figure_is_reproduced(db, call, expected, published):
    found = value_of(db, f"SELECT {call}")
    assert f"{found:.{len(expected.partition('.')[2])}f}" == expected
    # Small percentages were published to one digit or two.
    assert found == pytest.approx(published, rel=0.05, abs=0.4 if published < 3 else 0)


def test_optional_and_unknown_arguments(db):
    found = {call: value_of(db, f"SELECT {call}") for call in WORKED_EXAMPLES}
    assert found == pytest.approx(WORKED_EXAMPLES)


def test_impossible_input_is_refused_with_a_hint(db):
    for call, message in REFUSALS.items():
        refusal = refusal_of(db, f"SELECT {call}")
        assert refusal.sqlstate == "22023"
        assert message in refusal.message_primary
        assert refusal.message_hint.startswith("Give ")


def test_all_are_immutable_and_check_every_number(db):
    functions = rows_of(
        db,
        """SELECT proname, provolatile, proargnames[1:pronargs] AS arguments FROM pg_proc
           WHERE proname LIKE 'whatif%' AND pronamespace = 'sqldi_perf'::regnamespace""",
    )
    assert len({function.proname for function in functions}) == 11
    assert {function.provolatile for function in functions} == {"i"}
    for name, _, arguments in functions:
        if name == "whatif_wait_cut":
            continue
        valid = {each: 1 if each in ("exponent", "think_s") else 4 for each in arguments}
        for argument in arguments:
            for bad in ("-1", "NaN", "Infinity"):
                given = ", ".join(f"'{each}'" for each in (valid | {argument: bad}).values())
                refusal = refusal_of(db, f"SELECT {name}({given})")
                assert refusal.message_primary == f"{argument} cannot be {bad}"


def test_reference_figures_are_credited_and_agree_with_the_formulas(db):
    credited = """SELECT count(*), count(source_section), count(DISTINCT source_document)
                  FROM reference_figures"""
    assert db.execute(credited).fetchone() == (176, 176, 5)

    overheads = """
        SELECT array_agg(whatif_data_sharing(baseline_value, variant_value, 2) ORDER BY scenario)
        FROM reference_figures WHERE baseline_label = 'single member'"""
    published = """SELECT ARRAY[baseline_value, variant_value]::float8[] FROM reference_figures
                   WHERE metric = 'data sharing overhead'"""
    assert value_of(db, overheads) == pytest.approx(value_of(db, published), abs=0.06)
