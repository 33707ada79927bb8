"""The `bigquery`, `databricks` and `dbt_cloud` sections: where history is pulled from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BigQuerySettings:
    pass


@dataclass(frozen=True)
class DatabricksSettings:
    pass


@dataclass(frozen=True)
class DbtCloudSettings:
    pass
