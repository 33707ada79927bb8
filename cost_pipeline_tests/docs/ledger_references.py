"""The generated parts of the pages on marts and export queries."""

from datetime import date
from pathlib import Path

from cost_pipeline.platforms.bigquery import history as bigquery
from cost_pipeline.platforms.databricks import history as databricks
from cost_pipeline.platforms.history import Window
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.store.ledger.dbt_project import marts

DOCS = Path(__file__).parents[2] / "docs"
MARK = "<!-- The rest is generated: python -m cost_pipeline_tests.docs.references -->\n"


def export_queries():
    window = Window(date(2026, 1, 1), date(2100, 1, 1))
    for name, table in TABLES.items():
        if table.platform == "databricks":
            query = databricks.pull_query(name, window)
        elif name == "bigquery_billing":
            query = bigquery.pull_query(name, "PROJECT.DATASET.gcp_billing_export_v1_ID", window)
        elif table.platform == "bigquery":
            query = bigquery.pull_query(name, "PROJECT/US", window)
        else:
            continue
        needed = ", ".join(f"`{column.path}`" for column in table.columns if column.required)
        title = table.title.removeprefix("the ")
        yield f"\n## {title}\n\nRequired: {needed}.\n\n```sql\n{query}\n```\n"


def marts_reference():
    """A column that means the same as in `fct_costs` is described only there."""
    [costs] = (mart for mart in marts() if mart.name == "fct_costs")
    for mart in marts():
        same = [column for column in mart.columns if mart is not costs and column in costs.columns]
        yield f"\n## {mart.name}\n\n{mart.description}\n"
        if same:
            names = ", ".join(f"`{column['name']}`" for column in same)
            yield f"As in [fct_costs](#fct_costs): {names}.\n\n"
        if own := [column for column in mart.columns if column not in same]:
            yield "| Column | Type | Meaning |\n|---|---|---|\n"
            yield from (f"| `{c['name']}` | {c['data_type']} | {c['description']} |\n" for c in own)


PAGES = {"reference/export-queries.md": export_queries, "reference/marts.md": marts_reference}


def current(page):
    return (DOCS / page).read_text().partition(MARK)[0] + MARK + "".join(PAGES[page]())
