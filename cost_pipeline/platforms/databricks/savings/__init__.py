"""The savings that only Databricks has."""

from cost_pipeline.insights.savings.offer import Kind, PlatformSavings
from cost_pipeline.platforms.databricks.savings import clusters, endpoints, failures, jobs
from cost_pipeline.platforms.databricks.savings.edits import DatabricksEdits

SAVINGS = PlatformSavings(
    edits=DatabricksEdits(),
    kinds=(
        Kind("job_on_all_purpose", jobs.jobs_on_all_purpose),
        Kind("idle_cluster", clusters.idle_clusters, is_made=clusters.terminates_soon),
        Kind("oversized_cluster", clusters.oversized_clusters),
        Kind("failing_job", failures.failing_jobs),
        Kind("idle_endpoint", endpoints.idle_endpoints, is_made=endpoints.scales_to_zero),
    ),
)
