"""What becomes of a saving once it has been offered."""

import json

import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.workflows.insights.analysis import open_analysis
from cost_pipeline.workflows.insights.savings import dismiss, find_savings, savings_of
from cost_pipeline_tests.savings.company import A_MONTH, BACK, MADE, OFFERED, day, hash_of

pytestmark = pytest.mark.slow

FORGOTTEN = f"query:{hash_of('select ' + repr('forgotten'))}"


def look(settings, number):
    """`savings`, as it would have answered on that day."""
    with open_analysis(settings, until=day(number)) as analysis:
        return savings_of(analysis, remember=True)


def by_name(entries):
    return {each.subject.rpartition(".")[2]: each for each in entries if each.subject}


def test_a_saving_is_proved_kept_and_seen_to_come_back(settings):
    offered = by_name(look(settings, OFFERED).savings)
    assert look(settings, MADE + 3).realized == ()

    made = look(settings, BACK - 1)
    realized = by_name(made.realized)
    # Not `shrinks`, whose input did; nor `deleted`; nor `visits`, whose reader was deleted; nor a
    # query that was only reworded.
    assert realized.keys() == {"leaf", "hourly", "relapse", FORGOTTEN}
    assert realized.keys().isdisjoint(by_name(made.savings))
    for name, each in realized.items():
        assert (each.id, each.state, each.since) == (offered[name].id, "made", day(MADE))
        assert each.monthly == each.predicted == offered[name].monthly
    daily = 2.6 + 5 + 5 + 3
    assert float(made.saved_so_far) == pytest.approx(daily * (BACK - MADE) * 6.25, abs=0.05)
    assert float(made.realized_monthly) == pytest.approx(daily * A_MONTH, abs=0.05)

    later = find_savings(settings)
    relapse = by_name(later.realized)["relapse"]
    assert (relapse.state, relapse.since, relapse.monthly) == ("come_back", day(BACK), 0)
    assert float(relapse.saved_so_far) == pytest.approx(5 * (BACK - MADE) * 6.25, abs=0.05)
    assert by_name(later.savings)["relapse"].state == "come_back"
    assert by_name(later.realized)["hourly"].saved_so_far > realized["hourly"].saved_so_far
    assert find_savings(settings) == later


def test_a_fall_before_the_advice_or_without_it_is_not_claimed(settings):
    find_savings(settings, until=day(OFFERED))
    assert look(settings, MADE + 1).saved_so_far is None
    assert find_savings(settings).realized == ()


def test_a_dismissed_saving_leaves_the_ranking_and_the_total(settings, cli):
    env = {"COST_PIPELINE_HOME": str(settings.home)}
    before = find_savings(settings)
    saving = by_name(before.savings)["packaged"]
    assert cli("dismiss", saving.id, env=env).returncode == 3
    assert cli("dismiss", saving.id, "--reason", "Audit reads it", env=env).returncode == 0

    after = json.loads(cli("savings", "--format", "json", env=env).stdout)
    [shown] = after["dismissed"]
    assert (shown["id"], shown["state"], shown["reason"]) == (
        saving.id,
        "dismissed",
        "Audit reads it",
    )
    assert float(after["monthly_total"]) == pytest.approx(
        float(before.monthly_total - saving.monthly)
    )

    dismiss(settings, "packaged", None)
    assert find_savings(settings) == before
    with pytest.raises(InputError, match="No saving `nothing` is on offer"):
        dismiss(settings, "nothing", "why")
    with pytest.raises(InputError, match="stands for several small savings"):
        dismiss(settings, "small-unread_model", "why")


def test_savings_answers_where_nothing_can_be_written(settings):
    (settings.home / "state.lock").mkdir()  # Fails for root too, which a file's mode would not.
    report = find_savings(settings)
    assert report.savings
    assert any("cannot be written" in notice for notice in report.notices)
