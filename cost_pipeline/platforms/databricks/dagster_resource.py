"""Databricks through dagster-databricks. Importing this needs the `databricks` extra."""

from typing import Self

import dagster as dg
from dagster_databricks import DatabricksClient, DatabricksClientResource
from databricks.sdk.core import credentials_strategy

from cost_pipeline.platforms.databricks.client import Databricks
from cost_pipeline.platforms.databricks.history import DatabricksHistory
from cost_pipeline.platforms.databricks.sign_in import explained_sign_in, sign_in
from cost_pipeline.platforms.history import History
from cost_pipeline.settings.platforms import DatabricksSettings


class DatabricksHistoryResource(DatabricksClientResource):
    """Adds CLI profiles to dagster-databricks' resource, and reads secrets only to connect."""

    settings: dg.ResourceDependency[DatabricksSettings]

    def get_client(self) -> DatabricksClient:
        login = sign_in(self.settings)
        strategy = credentials_strategy(login.auth_type, [])(lambda _: login.authenticate)
        with explained_sign_in():
            return DatabricksClient(host=login.host, credentials_strategy=strategy)

    def get_object_to_set_on_execution_context(self) -> Self:
        """The base class connects here, where a failure could not be recorded in the ledger."""
        return self

    def history(self) -> History:
        return DatabricksHistory(
            lambda: Databricks(self.get_client().workspace_client.config, self.settings)
        )


def databricks_resource(settings: DatabricksSettings) -> DatabricksHistoryResource:
    return DatabricksHistoryResource(host=settings.host, settings=settings)
