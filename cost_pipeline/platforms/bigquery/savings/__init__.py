"""The savings that only BigQuery has."""

from cost_pipeline.insights.savings.offer import PlatformSavings
from cost_pipeline.platforms.bigquery.savings.edits import BigQueryEdits

SAVINGS = PlatformSavings(edits=BigQueryEdits())
