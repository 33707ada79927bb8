"""The savings that only BigQuery has."""

from cost_pipeline.insights.savings.offer import Kind, PlatformSavings
from cost_pipeline.platforms.bigquery.savings import repeats, slots, storage
from cost_pipeline.platforms.bigquery.savings.edits import BigQueryEdits
from cost_pipeline.platforms.bigquery.savings.reservations import replay_cuts

SAVINGS = PlatformSavings(
    edits=BigQueryEdits(),
    kinds=(
        Kind("slot_baseline", slots.idle_baselines, is_made=slots.baseline_is_lower),
        Kind("pricing_model", slots.on_the_dearer_model, is_made=slots.has_moved),
        Kind("storage_billing", storage.on_the_dearer_storage, is_made=storage.has_switched),
        Kind("repeated_query", repeats.repeated_queries),
    ),
    replay=replay_cuts,
)
