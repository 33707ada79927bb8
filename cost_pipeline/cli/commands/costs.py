"""`cost-pipeline costs`."""

import sys
from typing import Annotated, Literal

import typer

from cost_pipeline.cli.options import Since, Until, show, without_collecting
from cost_pipeline.errors import InputError

_KEYS = (
    "workload, team, node, node_type, project, package, materialized, group, owner, stage, target, "
    "job, client, principal, platform, account, product, sku, resource, basis, tag:KEY, day, week, "
    "month or invoice_month"
)


@without_collecting()
def command(
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help=f"Split by {_KEYS}. Repeatable.", show_default="node"),
    ] = None,
    since: Since = None,
    until: Until = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE", help="Count only this, such as team=finance. Repeatable."
        ),
    ] = None,
    currency: Annotated[
        str | None, typer.Option(help="Which currency to show, if the bills are in several.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="In a table, sum the rows after this many.")
    ] = None,
    format: Annotated[Literal["table", "csv", "json"], typer.Option(help="The output.")] = "table",
) -> None:
    """Show where the bill went. The rows always add up to the total."""
    from cost_pipeline.render.ledger.costs import costs_csv, costs_text, notice_lines
    from cost_pipeline.settings import load_settings
    from cost_pipeline.store.queries.costs import read_costs
    from cost_pipeline.store.queries.marts import open_marts
    from cost_pipeline.workflows.saved_state import last_saved

    filters: dict[str, str] = {}
    for condition in where or ():
        key, equals, value = condition.partition("=")
        if not equals or key in filters:
            raise InputError(
                f"Cannot use --where {condition}.", "Give each key once, as KEY=VALUE."
            )
        filters[key] = value
    settings, keys = last_saved(load_settings()), ",".join(by or ["node"])
    with open_marts(settings.home) as marts:
        costs = read_costs(marts, keys, since, until, currency, filters, settings.report.teams)

    if format == "csv":
        print(costs_csv(costs), end="")
        sys.stderr.writelines(f"{line}\n" for line in notice_lines(costs.notices))
    else:
        show(format, costs, costs_text(costs, top))
