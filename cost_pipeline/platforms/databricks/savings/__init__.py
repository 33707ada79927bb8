"""The savings that only Databricks has."""

from cost_pipeline.insights.savings.offer import Kind, PlatformSavings
from cost_pipeline.platforms.databricks.savings.clusters import idle_clusters, oversized_clusters
from cost_pipeline.platforms.databricks.savings.edits import DatabricksEdits
from cost_pipeline.platforms.databricks.savings.endpoints import idle_endpoints
from cost_pipeline.platforms.databricks.savings.jobs import failing_jobs, jobs_on_all_purpose

SAVINGS = PlatformSavings(
    edits=DatabricksEdits(),
    kinds=(
        Kind("job_on_all_purpose", jobs_on_all_purpose),
        Kind("idle_cluster", idle_clusters),
        Kind("oversized_cluster", oversized_clusters),
        Kind("failing_job", failing_jobs),
        Kind("idle_endpoint", idle_endpoints),
    ),
)
