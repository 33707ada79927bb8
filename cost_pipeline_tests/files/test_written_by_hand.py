"""Settings, context files and seeds as people type and save them."""

from pathlib import Path

import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.context_file import with_context
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.seeds import read_seed, seed_rows
from cost_pipeline.settings import load_settings
from cost_pipeline.settings.sources import parse_yaml
from cost_pipeline_tests.check.projects import write_project
from cost_pipeline_tests.files.samples import CONTEXT, PROJECT, SETTINGS


@pytest.fixture
def settings(tmp_path):
    def read(content):
        (file := tmp_path / "cost-pipeline.yml").write_bytes(content)
        return load_settings(file)

    return read


SAME = {
    "windows": lambda text: text.replace(b"\n", b"\r\n").decode().encode("utf-8-sig"),
    "powershell": lambda text: text.decode().encode("utf-16"),
    "capitals": lambda text: (
        text.replace(b"review", b"Review")
        .replace(b"bigquery", b"BigQuery")
        .replace(b"gitlab", b"GitLab")
        .replace(b"diverges, severity: info", b"Diverges, severity: INFO")
        + b"ci: {baselines: Artifacts}"
    ),
    "yes and no": lambda text: text.replace(b"true", b"Yes").replace(b"false", b'"OFF"'),
    "leading zeros": lambda text: text.replace(b"12000", b"012000"),
}


@pytest.mark.parametrize("form", SAME)
def test_settings_saved_another_way_are_the_same(form, settings):
    assert settings(SAME[form](SETTINGS)) == settings(SETTINGS)


def test_a_variable_takes_any_letter_case(settings, monkeypatch):
    monkeypatch.setenv("COST_PIPELINE_CHECK__FAIL_ON", "Never")
    assert settings(SETTINGS).check.fail_on == "never"


def test_text_that_looks_like_a_number_or_a_switch_stays_text(settings):
    read = settings(b"ci: {closed_items: [0012, 1.10, no, 1:30, 2026-13-01]}\nhome: ~/cost")
    assert read.ci.closed_items == ("0012", "1.10", "no", "1:30", "2026-13-01")
    assert read.home == Path.home() / "cost"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"check: {fail_on: review}\nci: {}\ncheck: {}", "`check` a second time on line 3"),
        (b"alerts:\n budgets:\n - {name: a, monthly: 1, monthly: 2}", "`monthly` a second time"),
        (b"alerts: {budgets: [{name: a, monthly: 1, platform: bq}]}", "'bigquery' or 'databricks'"),
        (b"ci: {wait_minutes: nan}", "finite number"),
        (b"report:\n  title: caf\xe9\n", "Save it as UTF-8"),
        (b"check: {Fail-On: never}", "did you mean `fail_on`"),
    ],
)
def test_doubtful_settings_are_refused(content, said, settings):
    with pytest.raises(InputError, match=said):
        settings(content)


def test_a_merged_key_may_be_overridden_and_dbts_files_may_repeat_one(settings):
    budgets = b"alerts: {budgets: [&a {name: a, monthly: 5}, &b {<<: *a, name: b}, {<<: *b}]}"
    assert [(b.name, b.monthly) for b in settings(budgets).alerts.budgets][1:] == [("b", 5)] * 2
    assert parse_yaml(b"threads: 1\nthreads: 2", "profiles.yml") == {"threads": 2}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CONTEXT + b"joins: []", "`joins` a second time"),
        (CONTEXT + b"  - {name: v, reads: {fct: [id]}}", "`v` is declared twice"),
        (CONTEXT.replace(b"fct.id = people.id", b"id = id"), "`by_id` reads no model"),
    ],
)
def test_a_context_file_that_would_protect_less_than_it_says(content, said, tmp_path):
    project = load_project(write_project(tmp_path, PROJECT))
    assert len(with_context([project], CONTEXT, "context.yml")[0].consumers) == 3
    with pytest.raises(InputError, match=said):
        with_context([project], content, "context.yml")


@pytest.mark.parametrize(
    "content",
    [
        b"a,b\nx,y\n",
        b"\xef\xbb\xbfa,b\r\nx,y",
        b"a,b\rx,y\r",
        b"a;b\nx;y\n",
        b'a,b\n"x\r\n,",y\n\nz\n\n',
    ],
)
def test_a_seed_has_the_rows_that_dbt_loads(content, tmp_path):
    from dbt_common.clients.agate_helper import from_csv

    (file := tmp_path / "seed.csv").write_bytes(content)
    table = from_csv(str(file), ["a", "b"] if b"," in content else [])
    loaded = [list(table.column_names), *([value or "" for value in row] for row in table.rows)]
    assert list(seed_rows(file, ",")) == loaded


@pytest.mark.parametrize("content", [b"a\ncaf\xe9\n", "a\n".encode("utf-16"), b"a\n1,2\n", b""])
def test_a_seed_that_dbt_cannot_load_is_unknown(content, tmp_path):
    (file := tmp_path / "seed.csv").write_bytes(content)
    assert read_seed(file, ",") is None
