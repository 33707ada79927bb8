"""The savings that only Databricks has."""

from cost_pipeline.insights.savings.offer import PlatformSavings
from cost_pipeline.platforms.databricks.savings.edits import DatabricksEdits

SAVINGS = PlatformSavings(edits=DatabricksEdits())
