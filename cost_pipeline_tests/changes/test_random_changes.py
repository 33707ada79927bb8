"""The check against real dbt on a slice of the random changes that the benchmark runs."""

import pytest

from cost_pipeline_tests.changes.generator import generate
from cost_pipeline_tests.changes.grading import (
    INPUTS,
    QUICK_CASES,
    QUICK_SEED,
    RIGHT,
    Inputs,
    grade,
    grade_set,
    valid_answers,
)
from cost_pipeline_tests.changes.judge import HARMS, judged_set
from cost_pipeline_tests.stand_ins.postgres import INITDB

pytestmark = pytest.mark.slow

UNDECIDABLE = {"c037": "warned"}
"""A `unique_key` is narrowed. That is harmless only because of the data, which no test declares."""
INEXACT_ON_POSTGRES = dict.fromkeys(("c002", "c028", "c029"), "inexact")
"""The first two break the SQL of a materialized view, which dbt only runs on a full refresh. The
third turns `varchar` into `text` under `on_schema_change: fail`, and is reported as drift."""


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    return judged_set(tmp_path_factory.mktemp("changes"), QUICK_SEED, QUICK_CASES)


def test_the_slice_holds_every_harm_and_harmless_changes(judged):
    answers = valid_answers(judged).values()
    assert len(answers) >= 0.9 * QUICK_CASES
    assert sum(not answer["harmful"] for answer in answers) >= 10
    assert all(any(answer[harm] for answer in answers) for harm in HARMS)


@pytest.mark.parametrize("inputs", INPUTS, ids=str)
def test_the_check_foresees_what_dbt_does(judged, inputs):
    cases = grade_set(judged, inputs)
    wrong = "\n".join(str(case) for case in cases if case.grade not in RIGHT)
    harmful = [case.grade for case in cases if case.answer["harmful"]]
    alarmed = {c.case: c.grade for c in cases if not c.answer["harmful"] and c.grade != "quiet"}
    assert "missed" not in harmful, wrong
    if inputs.catalog == "stale":
        # SQL that disagrees with the catalog is for a person to settle.
        assert "blocked" not in alarmed.values(), wrong
    else:
        assert alarmed == UNDECIDABLE, wrong
    # With no recent catalog to give a source's columns, `not_checked` can be the true answer.
    least = 0.95 if inputs.catalog == "recent" else 0.9
    assert harmful.count("exact") >= least * len(harmful), wrong


@pytest.mark.skipif(not INITDB, reason="PostgreSQL is not installed")
def test_the_check_foresees_what_dbt_does_on_postgres(tmp_path):
    folder = judged_set(tmp_path, QUICK_SEED, 32, "postgres")
    cases = grade_set(folder, Inputs(slim=False, catalog="recent"))
    wrong = [case for case in cases if case.grade not in RIGHT]
    assert sum(case.answer["harmful"] for case in cases) >= 12
    assert {c.case: c.grade for c in wrong} == INEXACT_ON_POSTGRES, "\n".join(map(str, wrong))


def test_a_seed_gives_the_same_changes_each_time():
    assert generate(7, 3) == generate(7, 3) != generate(8, 3)


def alarm(effect, node, *columns):
    severity = "warning" if effect == "diverges" else "blocking"
    return {"effect": effect, "node": node, "columns": columns, "severity": severity}


QUIET = {key: [] for key in (*HARMS, "skipped", "fails_on_values")} | {"harmful": False}
LOSES = QUIET | {"harmful": True, "drops": {"a": ["x"]}, "skipped": ["b"]}


@pytest.mark.parametrize(
    ("answer", "alarms", "unchecked", "expected"),
    [
        (QUIET, [], [], "quiet"),
        (QUIET, [], [{"node": "a"}], "warned"),
        (QUIET, [alarm("diverges", "a")], [], "warned"),
        (QUIET, [alarm("fails", "a")], [], "blocked"),
        (LOSES, [alarm("fails", "other")], [], "missed"),
        (LOSES, [], [{"node": "a"}], "inexact"),
        (LOSES, [alarm("drops", "a", "y")], [], "inexact"),
        (LOSES, [alarm("drops", "a", "x"), alarm("fails", "other")], [], "inexact"),
        (LOSES, [alarm("drops", "a", "X"), alarm("fails", "b")], [], "exact"),
    ],
)
def test_grades(answer, alarms, unchecked, expected):
    assert grade(answer, alarms, unchecked) == expected
