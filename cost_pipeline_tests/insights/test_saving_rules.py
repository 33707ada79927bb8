import random
from datetime import date

import pytest

from cost_pipeline.insights.nodes import Lineage, NodeInfo, NodeKey
from cost_pipeline.insights.periods import Period
from cost_pipeline.insights.replay import Span, Timeline, replay
from cost_pipeline.insights.savings import rank_savings
from cost_pipeline.insights.savings.facts import Facts, NodeRate, ReadCoverage

COVERED = {"bigquery": ReadCoverage(35, ("acme",), frozenset({"db"}))}


def model(name, materialized, parents=(), **more):
    return NodeInfo("p", f"model.p.{name}", materialized, f"db.s.{name}", parents=parents, **more)


def check_on(subject, name="unique"):
    return NodeInfo("p", f"test.p.{name}_{subject.node[8:]}.1", "test", parents=(subject.node,))


def savings(nodes, growth=0.01, **facts):
    """`nodes` has each node's daily cost and builds."""
    rates = {
        NodeKey("p", info.node): NodeRate("bigquery", cost, builds, builds, False, growth)
        for info, (cost, builds) in nodes.items()
    }
    window = Period.ending(date(2026, 3, 1), 35)
    return rank_savings(
        Facts(
            window=window,
            currency="USD",
            daily_spend=100,
            lineage=Lineage(nodes),
            rates=rates,
            **facts,
        )
    )


@pytest.mark.parametrize("seed", range(40))
def test_no_dollar_is_counted_twice(seed):
    rng, nodes, models = random.Random(seed), {}, []
    for number in range(25):
        parents = tuple(each.node for each in rng.sample(models, min(number, rng.randint(0, 1))))
        models.append(model(number, rng.choice(["view", "table", "incremental"]), parents))
        for info in (models[-1], *(check_on(models[-1], n) for n in range(rng.randint(0, 3)))):
            nodes[info] = rng.expovariate(0.3), rng.choice([0.2, 1, 2, 6])
    found = savings(nodes, coverage=COVERED)

    claimed = [node for saving in found for node in saving.related]
    assert claimed
    assert len(claimed) == len(set(claimed))
    costs = {info.node: cost for info, (cost, _) in nodes.items()}
    for saving in found:
        assert 0 < saving.monthly <= 30 * sum(costs[node] for node in saving.related) + 0.01


def test_one_test_on_a_view_runs_less_because_a_table_would_cost_as_much():
    view = model("v", "view")
    [saving] = savings({view: (0, 4), check_on(view): (8, 4)})
    assert (saving.title, saving.monthly) == ("Test the view `v` daily", 180)


def test_a_reader_of_a_view_that_becomes_a_table_does_not_also_go_incremental():
    view = model("v", "view")
    tests = {check_on(view, name): (8, 4) for name in "abc"}
    found = savings({view: (0, 4), model("t", "table", (view.node,)): (9, 4), **tests})
    assert [saving.title for saving in found] == ["Make `v` a table"]


def test_a_name_stays_one_word_in_a_command():
    view = model("v", "view")
    [saving] = savings({view: (0, 4), check_on(view, "a; b"): (8, 4)})
    assert saving.edit.startswith("dbt build --exclude 'a; b_v'\n")


def test_tests_behind_a_source_may_see_new_data_on_every_run():
    table = model("t", "table", has_consumers=True)
    source = NodeInfo("p", "source.p.raw.s")
    found = savings(
        {table: (0.1, 1), check_on(table): (4, 4), source: (0, 0), check_on(source): (4, 4)}
    )
    assert [(s.kind, s.node, s.monthly) for s in found] == [("test_too_often", table.node, 90)]


@pytest.mark.parametrize(
    ("info", "facts", "unread"),
    [
        (model("t", "table"), {"coverage": COVERED}, True),
        (model("t", "table"), {}, False),
        (model("t", "view"), {"coverage": COVERED}, False),
        (model("t", "table", has_consumers=True), {"coverage": COVERED}, False),
        (model("t", "table"), {"coverage": COVERED, "readers": {"db.s.t": {None}}}, False),
        (model("t", "table"), {"coverage": COVERED, "readers": {"db.s.t": {"model.p.t"}}}, True),
        (model("t", "table"), {"coverage": {"bigquery": ReadCoverage(5, ("a",), {"db"})}}, False),
        (model("t", "table"), {"coverage": {"bigquery": ReadCoverage(35, ("a",), {"x"})}}, False),
    ],
)
def test_unread_is_said_only_where_reads_would_show(info, facts, unread):
    assert [s.kind for s in savings({info: (1, 1)}, **facts)] == ["unread_model"] * unread


@pytest.mark.parametrize(
    ("cost", "builds", "growth", "monthly"),
    [
        (10, 4, 0.01, [291]),
        (1, 4, 0.01, []),
        (10, 0.14, 0.01, []),
        (10, 4, None, []),
        (10, 4, -0.01, []),
        (10, 4, 0.2, []),
    ],
)
def test_only_dear_frequent_rebuilds_of_old_rows_go_incremental(cost, builds, growth, monthly):
    assert [s.monthly for s in savings({model("t", "table"): (cost, builds)}, growth)] == monthly


@pytest.mark.parametrize(
    ("auto_stop", "kept", "spare", "saved"),
    [
        pytest.param(60, [], [], 320, id="alone: its idle tail goes too"),
        pytest.param(60, [(0, 100)], [], 0, id="others keep it up"),
        pytest.param(60, [(0, 40)], [], 120, id="others end sooner"),
        pytest.param(60, [(0, 100)], [(50, 100)], 50, id="it called for the second cluster"),
        pytest.param(None, [], [], 0, id="never stops"),
    ],
)
def test_a_replay_saves_only_the_time_that_nothing_else_needs(auto_stop, kept, spare, saved):
    timeline = Timeline("w", auto_stop, [Span(0, 160, 2, 320)], [(0, 100), *kept], kept, spare)
    assert replay(timeline) == saved
