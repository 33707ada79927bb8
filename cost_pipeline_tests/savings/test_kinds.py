"""Each kind of saving that serves every platform, on a ledger built from exported jobs."""

import pytest
import yaml

from cost_pipeline.workflows.insights.analysis import open_analysis
from cost_pipeline.workflows.insights.savings import find_savings, savings_of
from cost_pipeline_tests.savings.company import A_MONTH, OFFERED, day, hash_of
from cost_pipeline_tests.savings.metered import WIDE, clicks_tib, recent_tib


@pytest.fixture(scope="module")
def report(imported):
    return find_savings(imported, until=day(OFFERED))


@pytest.fixture(scope="module")
def savings(report):
    every = (part for saving in report.savings for part in saving.parts or [saving])
    return {(each.kind, each.subject.rpartition(".")[2]): each for each in every}


def query(name):
    return f"query:{hash_of(f'select {name!r}')}"


def tib(saving):
    return float(saving.monthly) / A_MONTH


def test_each_waste_is_found_and_none_of_its_twins(savings):
    assert savings.keys() == {
        *(("unread_model", name) for name in ("leaf", "packaged")),
        *(("unread_model", f"small_{number}") for number in range(6)),
        *(("unread_table", query(name)) for name in ("forgotten", "reworded", "alone", "scripted")),
        *(("no_new_input", name) for name in ("hourly", "relapse", "shrinks", "deleted")),
        *(("no_new_input", query(name)) for name in ("steady", "of_the_week")),
        ("no_new_input", "follows"),
        ("test_too_often", "tested"),
        *(("test_on_view", name) for name in ("joined", "was_a_table", "own_rows")),
        ("make_incremental", "copied"),
        ("partition_key", "visits"),
        ("cluster_key", "hits"),
        ("unused_columns", "wide"),
    }


@pytest.mark.parametrize(
    ("kind", "name", "daily"),
    [
        ("unread_model", "leaf", 2 + 0.5 + 0.1),
        ("unread_table", query("forgotten"), 3),
        ("no_new_input", "hourly", 5),
        ("no_new_input", query("steady"), 5),
        ("test_too_often", "tested", 5 * 0.04),
    ],
)
def test_a_figure_is_the_bytes_that_would_not_be_scanned(savings, kind, name, daily):
    assert tib(savings[kind, name]) == pytest.approx(daily, rel=0.001)


def test_a_table_and_its_reader_cost_what_they_did_when_it_last_was_one(savings):
    joined, measured = (tib(savings["test_on_view", name]) for name in ("joined", "was_a_table"))
    assert joined == pytest.approx(3 - 1, abs=0.25)
    assert measured - joined == pytest.approx(0.75 - 0.5, abs=0.001)


def test_a_dead_end_is_stopped_whole_and_its_tables_dropped(savings):
    saving = savings["unread_model", "leaf"]
    assert saving.edit.count("{{ config(enabled=false) }}") == 2
    assert "drop table `p`.`marts`.`big`; drop table `p`.`marts`.`leaf`;" in saving.next_steps[0]
    assert (saving.team, saving.can_fix) == ("finance", True)


def test_a_packages_model_is_stopped_in_the_project_file(savings):
    saving = savings["unread_model", "packaged"]
    assert "dbt_project.yml" in saving.action
    assert yaml.safe_load(saving.edit) == {
        "models": {"vendor": {"marts": {"packaged": {"+enabled": False}}}}
    }


def test_a_scheduled_query_is_moved_to_just_after_its_inputs_load(savings):
    assert savings["no_new_input", query("steady")].edit == "every day 11:30"
    assert savings["no_new_input", query("of_the_week")].edit.endswith("each load of its input.")


def test_a_script_is_not_paused_for_one_of_its_statements(savings):
    assert savings["unread_table", query("scripted")].edit.startswith("Take it out of the script")


def test_a_view_that_filters_by_its_reader_stays_a_view(savings):
    assert savings["test_on_view", "own_rows"].title == "Test the view `own_rows` weekly"


def test_nothing_is_called_unread_before_a_monthly_reader_could_show(imported):
    early = find_savings(imported, until=day(29))
    kinds = {saving.kind for saving in early.savings}
    assert "no_new_input" in kinds
    assert kinds.isdisjoint({"unread_model", "unread_table", "unused_columns"})
    assert any("referenced_tables` for 32 days" in notice for notice in early.notices)


def test_a_type_that_is_guessed_from_a_name_says_so(savings):
    [doubt] = savings["partition_key", "visits"].next_steps
    assert doubt == "Check that `visit_date` is a date: no catalog gives its type."


def test_small_savings_of_a_kind_are_one_entry(report, imported):
    [group] = (saving for saving in report.savings if saving.parts)
    assert len(group.parts) == 5
    assert group.monthly == sum(part.monthly for part in group.parts)
    listed = find_savings(imported, until=day(OFFERED), kind="unread_model")
    assert [bool(saving.parts) for saving in listed.savings] == [False] * 8
    assert listed.monthly_total == pytest.approx(sum(s.monthly for s in listed.savings), abs=1)


def test_a_teams_total_holds_only_its_savings(imported, savings):
    with open_analysis(imported, until=day(OFFERED)) as analysis:
        own = savings_of(analysis, team="finance")
    assert own.savings == (savings["unread_model", "leaf"],)
    assert own.monthly_total == own.savings[0].monthly


def test_ci_spend_stands_apart_and_only_while_it_lasts(report, imported):
    assert [(each.kind, tib(each)) for each in report.ceilings] == [("ci_spend", 4)]
    assert find_savings(imported, until=day(OFFERED + 15)).ceilings == ()


def test_every_saving_says_what_it_trades_away_and_none_overlaps(report, savings):
    assert all(saving.trade_off for saving in savings.values())
    assert len({saving.id for saving in savings.values()}) == len(savings)
    amounts = [saving.monthly or 0 for saving in report.savings]
    assert amounts == sorted(amounts, reverse=True)
    assert report.monthly_total == pytest.approx(sum(amounts), abs=1)


def test_a_partition_key_saves_what_the_stand_in_does(savings):
    saving = savings["partition_key", "visits"]
    whole, pruned = (recent_tib(OFFERED, partitioned=each) for each in (False, True))
    assert tib(saving) == pytest.approx(whole - pruned, rel=0.15)
    # The range rests on four weeks' mean cost, and the table grows, so it is that of their middle.
    whole, pruned = (recent_tib(OFFERED - 14, partitioned=each) for each in (False, True))
    assert saving.low < (whole - pruned) * A_MONTH < saving.high
    assert "partition_by={'field': 'visit_date', 'data_type': 'date'}" in saving.edit


def test_a_cluster_key_has_only_a_range(savings):
    saving = savings["cluster_key", "hits"]
    assert (saving.monthly, saving.low, saving.high) == (None, 0, A_MONTH)


def test_leaving_out_unused_columns_saves_what_the_stand_in_does(savings):
    saving = savings["unused_columns", "wide"]
    saved = clicks_tib(WIDE) - clicks_tib(f"select id, kind from ({WIDE})")
    assert tib(saving) == pytest.approx(saved, rel=0.01)
    assert saving.edit.startswith("select id, kind from (")
