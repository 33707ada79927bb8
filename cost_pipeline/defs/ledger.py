"""The models of `dbt_project/` as assets, with its tests as their checks."""

import json
from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, dbt_assets

from cost_pipeline.defs.failures import at_work
from cost_pipeline.defs.ledger_metadata import check_result, figures
from cost_pipeline.defs.naming import ON_NEW_DATA, Names
from cost_pipeline.defs.pulls import table_key
from cost_pipeline.platforms.registry import PLATFORMS, TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger.build import building
from cost_pipeline.store.ledger.data_tests import read_data_tests, results_file
from cost_pipeline.store.ledger.dbt import ledger_dbt
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.workflows.pull import offered_tables

_NODES_TABLE = "dbt_nodes"


def ledger_asset(settings: Settings) -> dg.AssetsDefinition:
    names, home = Names.of(settings), settings.home
    specs, checks = _specs(settings)

    # Built whole: the days that changed are planned once, and published together or not at all.
    # dagster-dbt's own runner would ask the network for dbt's newest release, and would open the
    # ledger file beside dbt. So dbt is run as `import` runs it.
    @dg.multi_asset(
        name=names.name("ledger"),
        specs=specs,
        check_specs=list(checks.values()),
        pool=names.ledger_pool,
    )
    def ledger(context: dg.AssetExecutionContext) -> Iterator[Any]:
        results = {}
        try:
            with at_work(home, context.run.run_id), building(settings, TABLES) as dbt:
                results_file(dbt).unlink(missing_ok=True)
                try:
                    dbt.run(*dbt.build_args)
                finally:
                    tests = (t for t in read_data_tests(home, dbt) if t.unique_id in checks)
                    results = {t.unique_id: check_result(checks[t.unique_id], t) for t in tests}
        except dg.Failure:
            yield from results.values()
            raise
        with open_marts(home) as marts:
            built = {spec.key: figures(spec.key.path[-1], marts) for spec in specs}
        for key, metadata in built.items():
            yield dg.MaterializeResult(asset_key=key, metadata=metadata)
        for uid, check in checks.items():
            yield results.get(uid) or dg.AssetCheckResult(
                passed=True,
                asset_key=check.asset_key,
                check_name=check.name,
                description="Its platform has no rows yet, so there was nothing to test.",
            )

    return ledger


def nodes_spec(settings: Settings) -> dg.AssetSpec:
    """Where the ledger gets its dbt nodes' names. No run of the graph has to make it."""
    names = Names.of(settings)
    return dg.AssetSpec(
        names.key("ledger", _NODES_TABLE),
        deps=[names.key("merges", "merge_diff")] if settings.repositories else [],
        description="The nodes of production's newest baseline, or of an imported manifest.",
        group_name=names.name("ledger"),
        kinds={"duckdb"},
    )


def _specs(settings: Settings) -> tuple[list[dg.AssetSpec], dict[str, dg.AssetCheckSpec]]:
    """The assets, parents first, and the checks by their tests' unique ids."""
    names, offered = Names.of(settings), offered_tables(settings)
    manifest = json.loads(ledger_dbt(settings.home).manifest().read_bytes())
    translator = _Translator(names)

    @dbt_assets(manifest=manifest, dagster_dbt_translator=translator)
    def project() -> Iterator[Any]:
        yield

    # A platform that is not configured is not shown: neither its tables nor its folder's models.
    absent = PLATFORMS.keys() - offered.keys()
    nodes = (n for n in manifest["nodes"].values() if absent.isdisjoint(n["fqn"]))
    shown = {translator.get_asset_key(node) for node in nodes}
    shown |= {table_key(names, table) for tables in offered.values() for table in tables}
    shown.add(nodes_spec(settings).key)
    specs = {
        spec.key: spec.replace_attributes(deps=[d for d in spec.deps if d.asset_key in shown])
        for spec in project.specs
        if spec.key in shown
    }
    order = TopologicalSorter({k: [d.asset_key for d in s.deps] for k, s in specs.items()})
    tests = {node["name"]: node for node in manifest["nodes"].values()}
    checks = {
        tests[check.name]["unique_id"]: dg.AssetCheckSpec(
            check.name, asset=check.asset_key, description=_describe(tests[check.name])
        )
        for check in project.check_specs
        if check.asset_key in shown
    }
    return [specs[key] for key in order.static_order() if key in specs], checks


def _describe(test: Mapping[str, Any]) -> str:
    """A test that dbt made from a line of YAML has no description of its own."""
    if test["description"]:
        return str(test["description"])
    kind = test.get("test_metadata", {}).get("name", test["name"])
    return f"dbt's `{kind}` test of `{test.get('column_name') or 'the rows'}`."


class _Translator(DagsterDbtTranslator):
    def __init__(self, names: Names) -> None:
        super().__init__()
        self._names = names

    def get_asset_key(self, dbt_resource_props: Mapping[str, Any]) -> dg.AssetKey:
        name = dbt_resource_props["name"]
        if dbt_resource_props["resource_type"] == "source" and name in TABLES:
            return table_key(self._names, name)
        return self._names.key("ledger", name)

    def get_description(self, dbt_resource_props: Mapping[str, Any]) -> str:
        """By default the model's Jinja is appended, which pushes the figures off the page."""
        return str(dbt_resource_props["description"])

    def get_group_name(self, dbt_resource_props: Mapping[str, Any]) -> str:
        return self._names.name("ledger")

    def get_automation_condition(
        self, dbt_resource_props: Mapping[str, Any]
    ) -> dg.AutomationCondition[Any]:
        return ON_NEW_DATA
