"""BigQuery through dagster-gcp. Importing this needs the `bigquery` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

import dagster as dg
from dagster_gcp import BigQueryResource
from google.cloud import bigquery

from cost_pipeline.platforms.bigquery.client import BigQuery, new_client
from cost_pipeline.platforms.bigquery.history import BigQueryHistory
from cost_pipeline.platforms.history import History
from cost_pipeline.settings.platforms import BigQuerySettings


class BigQueryHistoryResource(BigQueryResource):
    """Adds a token, a key file, impersonation and a private endpoint to dagster-gcp's resource."""

    settings: dg.ResourceDependency[BigQuerySettings]

    @contextmanager
    def get_client(self) -> Iterator[bigquery.Client]:
        if self.gcp_credentials:
            with super().get_client() as client:
                yield client
        else:
            settings = replace(self.settings, execution_project=self.project)
            yield new_client(settings, location=self.location)

    def get_object_to_set_on_execution_context(self) -> Self:
        """The base class connects here, where a failure could not be recorded in the ledger."""
        return self

    def history(self) -> History:
        return BigQueryHistory(self.settings, self._connect)

    def _connect(self) -> BigQuery:
        with self.get_client() as client:
            return BigQuery(client, self.settings)


def bigquery_resource(settings: BigQuerySettings) -> BigQueryHistoryResource:
    project = settings.execution_project or next(iter(settings.projects), None)
    return BigQueryHistoryResource(project=project, settings=settings)
