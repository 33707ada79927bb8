"""The models of `dbt_project/` as assets, with its tests as their checks."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DbtCliResource, dbt_assets
from packaging.version import Version

from cost_pipeline.defs.environment import hidden_variables
from cost_pipeline.defs.ledger_metadata import with_figures
from cost_pipeline.defs.lost_runs import at_work
from cost_pipeline.defs.naming import Names
from cost_pipeline.defs.pulls import table_key
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger.build import building
from cost_pipeline.store.ledger.dbt import ledger_dbt
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.workflows.pull import offered_tables

# Plain `eager()` would wait for every old daily partition, and for a platform that is failing.
ON_NEW_DATA = (
    dg.AutomationCondition.eager()
    .without(~dg.AutomationCondition.any_deps_missing())
    .with_label("on_new_data")
)


def ledger_asset(settings: Settings) -> dg.AssetsDefinition:
    names = Names.of(settings)

    @dbt_assets(
        manifest=ledger_dbt(settings.home).manifest(),
        dagster_dbt_translator=_Translator(settings),
    )
    def models() -> Iterator[Any]:
        yield

    # Built whole: the days that changed are planned once, and published together or not at all.
    @dg.multi_asset(
        name=names.name("ledger"),
        specs=list(models.specs),
        check_specs=list(models.check_specs),
        pool=names.ledger_pool,
    )
    def ledger(context: dg.AssetExecutionContext) -> Iterator[Any]:
        events = []
        try:
            with (
                at_work(settings.home, context.run.run_id),
                building(settings.home, settings.ledger, TABLES) as dbt,
            ):
                cli = _OfflineDbt(
                    project_dir=str(dbt.project_dir),
                    profiles_dir=str(dbt.profiles_dir),
                    dbt_executable=dbt.executable,
                )
                with hidden_variables("DBT_"):
                    build = cli.cli(dbt.build_args, target_path=dbt.target_path, context=context)
                for event in build.stream():
                    events.append(event)
        except dg.Failure:
            yield from (event for event in events if isinstance(event, dg.AssetCheckResult))
            raise
        with open_marts(settings.home) as marts:
            described = [with_figures(event, marts) for event in events]
        yield from described

    return ledger


class _Translator(DagsterDbtTranslator):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._names = Names.of(settings)
        self._pulled = {
            table_key(self._names, table)
            for tables in offered_tables(settings).values()
            for table in tables
        }

    def get_asset_key(self, dbt_resource_props: Mapping[str, Any]) -> dg.AssetKey:
        name = dbt_resource_props["name"]
        if dbt_resource_props["resource_type"] == "source" and name in TABLES:
            return table_key(self._names, name)
        return self._names.key("ledger", name)

    def get_asset_spec(
        self, manifest: Mapping[str, Any], unique_id: str, project: Any
    ) -> dg.AssetSpec:
        spec = super().get_asset_spec(manifest, unique_id, project)
        # A source that nothing pulls, such as a platform that is not configured, is not shown.
        hidden = {self.get_asset_key(s) for s in manifest["sources"].values()} - self._pulled
        return spec.replace_attributes(
            deps=[dep for dep in spec.deps if dep.asset_key not in hidden],
            # dagster-dbt appends the model's Jinja, which pushes the figures off the page.
            description=manifest["nodes"].get(unique_id, {}).get("description") or spec.description,
            group_name=self._names.name("ledger"),
            automation_condition=ON_NEW_DATA,
        )


class _OfflineDbt(DbtCliResource):
    @cached_property
    def _cli_version(self) -> Version:
        """`dbt --version` would ask the network for the newest release."""
        return Version(version("dbt-core"))

    def _initialize_dbt_core_adapter(self, args: Sequence[str]) -> Any:
        """The adapter only serves row counts, for which it opens the file that dbt holds."""
