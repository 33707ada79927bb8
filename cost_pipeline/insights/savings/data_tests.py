"""Savings on dbt's data tests."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.nodes import UNSTORED, NodeKey, is_test
from cost_pipeline.insights.periods import WEEK, per_month
from cost_pipeline.insights.savings.facts import Facts
from cost_pipeline.insights.savings.saving import (
    Saving,
    Unclaimed,
    a_month,
    sharing_caveat,
    source_of,
    times_a_day,
    worthwhile,
)

_DEARER_THAN_USUAL = 3
_MORE_OFTEN = 1.25


def tests_on_views(facts: Facts, unclaimed: Unclaimed) -> Iterator[Saving]:
    """Each test of a view runs the view's whole query again."""
    by_subject = _tests_by_subject(facts, unclaimed)
    on_tables = [
        _per_run(facts, test)
        for subject, tests in by_subject.items()
        if facts.lineage[subject].materialized not in UNSTORED
        for test in tests
    ]
    usual = median(on_tables) if on_tables else 0.0
    for view, tests in by_subject.items():
        if facts.lineage[view].materialized == "view" and (
            saving := _view_saving(facts, view, tests, usual, unclaimed)
        ):
            yield saving


def _view_saving(
    facts: Facts, view: NodeKey, tests: list[NodeKey], usual: float, unclaimed: Unclaimed
) -> Saving | None:
    rates = [facts.rates[test] for test in tests]
    cost = sum(rate.cost for rate in rates)
    if not worthwhile(cost):
        return None
    runs = max(rate.builds for rate in rates)
    # The dearest test runs the view's query once, which is what a build of the table would do.
    dearest = max(tests, key=lambda test: _per_run(facts, test))
    build = _per_run(facts, dearest)
    builds = facts.rates[view].builds if view in facts.rates else runs
    retested = sum(min(rate.cost, usual * rate.builds) for rate in rates)
    as_table = cost - build * builds - retested

    pace, pace_name = (1, "daily") if runs > 1.5 else (1 / WEEK, "weekly")
    run_less = sum(rate.cost * max(0, 1 - pace / rate.builds) for rate in rates)
    if build < _DEARER_THAN_USUAL * usual:
        run_less = 0
    # A table keeps every test run, so it is preferred unless it saves far less.
    make_table = worthwhile(as_table) and as_table >= run_less / 2
    if not (make_table or worthwhile(run_less)):
        return None

    name = short_name(view.node)
    evidence = [
        f"Tests on the view `{name}` cost {a_month(facts, cost)}. "
        f"`{short_name(dearest.node)}` runs its whole query "
        f"{times_a_day(facts.rates[dearest].builds)}."
    ]
    if make_table:
        action, edit = _table_edit(facts, view)
        # A reader that costs little more than the view's query has nothing else to save.
        readers = (key for key in facts.lineage.children(view) if key in unclaimed)
        unclaimed.take(
            [k for k in readers if facts.rates[k].cost < 2 * build * facts.rates[k].builds]
        )
        evidence.append(
            f"As a table built {times_a_day(builds)} it would cost about "
            f"{a_month(facts, build * builds)} to build and {a_month(facts, retested)} to test."
        )
    else:
        net = f"only {a_month(facts, as_table)}" if as_table > 0 else "nothing"
        evidence.append(
            f"Run {pace_name}, they would cost {a_month(facts, cost - run_less)}. A table would "
            f"save {net}, as each build would run the same query."
        )
        action, edit = _pace_edit(pace_name, tests)
        if _needs_column_mapping(facts, view):
            evidence.append("As a Delta table its column names would need column mapping.")
    return Saving(
        kind="test_on_view",
        node=view.node,
        project=view.project,
        monthly=per_month(as_table if make_table else run_less),
        certainty="estimated",
        title=f"Make `{name}` a table" if make_table else f"Test the view `{name}` {pace_name}",
        evidence=(*evidence, *sharing_caveat(facts, tests)),
        action=action,
        edit=edit,
        related=unclaimed.take([*tests, view]),
    )


def tests_of_unchanged_data(facts: Facts, unclaimed: Unclaimed) -> Iterator[Saving]:
    """A test that runs again before its data changes can only repeat its answer."""
    for subject, tests in _tests_by_subject(facts, unclaimed).items():
        if not worthwhile(sum(facts.rates[test].cost for test in tests)):
            continue
        wasted = {}
        for test in tests:
            rate, changes = facts.rates[test], _changes_a_day(facts, test)
            if changes is not None and rate.builds > _MORE_OFTEN * changes:
                wasted[test] = rate.cost * (1 - changes / rate.builds), changes
        saved = sum(cost for cost, _ in wasted.values())
        if not worthwhile(saved):
            continue
        name, worst = short_name(subject.node), max(wasted, key=wasted.__getitem__)
        yield Saving(
            kind="test_too_often",
            node=subject.node,
            project=subject.project,
            monthly=per_month(saved),
            certainty="estimated",
            title=f"Test `{name}` only when it changes",
            evidence=(
                f"`{short_name(worst.node)}` runs {times_a_day(facts.rates[worst].builds)}, and "
                f"the data it reads changes {times_a_day(wasted[worst][1])}.",
                *sharing_caveat(facts, list(wasted)),
            ),
            action=f"Add this to each job that tests `{name}` without changing it:",
            edit=f"--exclude {_selection(wasted)}",
            related=unclaimed.take(list(wasted)),
        )


def _tests_by_subject(facts: Facts, unclaimed: Unclaimed) -> dict[NodeKey, list[NodeKey]]:
    tests = defaultdict(list)
    for key, rate in facts.rates.items():
        if is_test(key) and rate.builds and key in unclaimed:
            # A test of several nodes, or a singular one, goes with the first view that it reads.
            parents = facts.lineage.parents(key)
            views = (each for each in parents if facts.lineage[each].materialized == "view")
            if subject := facts.lineage.tested(key) or next(views, None):
                tests[subject].append(key)
    return tests


def _per_run(facts: Facts, key: NodeKey) -> float:
    return facts.rates[key].cost / facts.rates[key].builds


def _changes_a_day(facts: Facts, test: NodeKey) -> float | None:
    """How often the tables behind a test are written. Unknown behind a source."""
    changes = 0.0
    for ancestor in facts.lineage.ancestors(test, through_tables=False):
        info = facts.lineage[ancestor]
        if info.materialized in UNSTORED and info.parents:
            continue
        if info.materialized not in ("table", "incremental", "snapshot", "seed"):
            return None
        if ancestor not in facts.rates:
            return None
        changes += facts.rates[ancestor].writes
    return changes


def _needs_column_mapping(facts: Facts, view: NodeKey) -> bool:
    platforms = {
        facts.rates[key].platform for key in facts.lineage.children(view) if key in facts.rates
    }
    return facts.lineage[view].has_unusual_columns and "databricks" in platforms


def _table_edit(facts: Facts, view: NodeKey) -> tuple[str, str]:
    action = f"In {source_of(facts.lineage[view])}, set:"
    if not _needs_column_mapping(facts, view):
        return action, "{{ config(materialized='table') }}"
    return (
        f"Delta refuses some of its column names without column mapping. {action}",
        "{{ config(materialized='table', tblproperties={'delta.columnMapping.mode': 'name'}) }}",
    )


def _selection(tests: Iterable[NodeKey]) -> str:
    return shlex.join(sorted(short_name(test.node) for test in tests))


def _pace_edit(pace: str, tests: list[NodeKey]) -> tuple[str, str]:
    names = _selection(tests)
    return (
        f"Leave these tests out of the regular jobs, and run them {pace}:",
        f"dbt build --exclude {names}\ndbt test --select {names}  # {pace}",
    )
