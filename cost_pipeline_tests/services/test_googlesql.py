"""Google's own analyser type-checks our GoogleSQL."""

import pyarrow as pa
import pytest
from zetasql import api, types

from cost_pipeline.platforms.bigquery.history import pull_query
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline_tests.services.conftest import MARCH
from cost_pipeline_tests.services.service_tables import BIGQUERY, typed
from cost_pipeline_tests.services.small_bill import EXPORT

pytestmark = pytest.mark.slow

DETAILED = "shop.billing.gcp_billing_export_resource_v1_0A"
BILL = BIGQUERY["billing"] + ", _PARTITIONTIME timestamptz"


def googlesql_type(kind):
    if pa.types.is_list(kind):
        return api.TypeFactory.create_array_type(googlesql_type(kind.value_type))
    if pa.types.is_struct(kind):
        return api.TypeFactory.create_struct_type([(f.name, googlesql_type(f.type)) for f in kind])
    name = "TIMESTAMP" if pa.types.is_timestamp(kind) else str(kind).upper()
    return api.TypeFactory.create_simple_type(getattr(types.TypeKind, f"TYPE_{name}"))


def table(name, columns):
    builder = api.TableBuilder(name)
    for field in typed(columns).schema:
        builder.add_column(field.name, googlesql_type(field.type))
    return builder.build()


@pytest.fixture(scope="module")
def analyzer():
    language = types.LanguageOptions.maximum_features()
    views = [table(name, columns) for name, columns in BIGQUERY.items() if name != "billing"]
    project = types.SimpleCatalog(name="INFORMATION_SCHEMA", table=views)
    for name in ("region-us", "shop"):
        project = types.SimpleCatalog(name=name, catalog=[project])
    root = (
        api.CatalogBuilder("root")
        .with_builtin_functions(types.ZetaSQLBuiltinFunctionOptions(language_options=language))
        .add_table(table(EXPORT, BILL))
        .add_table(table(DETAILED, BILL + ", resource struct(name text)"))
        .build()
    )
    root.catalog.append(project)
    return api.Analyzer(types.AnalyzerOptions(language_options=language), root)


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("bigquery_jobs", "shop/US"),
        ("bigquery_reservations", "shop/US"),
        ("bigquery_storage", "shop/US"),
        ("bigquery_commitments", "shop/US"),
        ("bigquery_dataset_options", "shop/US"),
        ("bigquery_billing", EXPORT),
        ("bigquery_billing", DETAILED),
    ],
)
def test_each_pull_is_valid_and_names_the_ledgers_columns(analyzer, name, scope):
    statement = analyzer.analyze_statement(pull_query(name, scope, MARCH))
    pulled = (column.name for column in TABLES[name].columns if not column.shows)
    expected = [column for column in pulled if (column, scope) != ("resource_name", EXPORT)]
    assert [column.name for column in statement.output_column_list] == expected


def test_the_analyser_can_fail(analyzer):
    sql = pull_query("bigquery_jobs", "shop/US", MARCH).replace("TIMESTAMP '", "1 + LENGTH('")
    with pytest.raises(Exception, match="No matching signature"):
        analyzer.analyze_statement(sql.replace(":00'", ":00')"))
