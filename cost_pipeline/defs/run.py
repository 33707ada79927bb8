"""`run`: one pass over the graph, with its state in the home or in a bucket."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime

from cost_pipeline.defs.instance import runs_file
from cost_pipeline.defs.once import Outcome, open_pass
from cost_pipeline.errors import InputError
from cost_pipeline.platforms.registry import warehouse_sections
from cost_pipeline.settings import SETTINGS_FILE, Settings
from cost_pipeline.store.queries.marts import has_marts
from cost_pipeline.workflows.bucket_state import borrowed_state
from cost_pipeline.workflows.pull import offered_tables

_TRIES = "dagster/runs.db"


def run_due(
    settings: Settings, since: date | None, on_start: Callable[[str], object]
) -> Iterator[Outcome]:
    url = settings.pipeline.state_url
    if not (offered_tables(settings) or settings.repositories or has_marts(settings.home) or url):
        raise InputError(
            "There is nothing to run: no platform or repository is configured.",
            f"Run `cost-pipeline init`, or add {warehouse_sections()} to {SETTINGS_FILE}.",
        )
    if since and since > datetime.now(UTC).date():
        raise InputError(f"{since} is in the future.", "Give an earlier --since.")
    if since and since < settings.pipeline.first_day:
        settings = replace(settings, pipeline=replace(settings.pipeline, first_day=since))
    if url:
        yield from _in_bucket(url, settings, since, on_start)
    else:
        with open_pass(settings, on_start) as graph:
            yield from graph.everything(since)


def _in_bucket(
    url: str, settings: Settings, since: date | None, on_start: Callable[[str], object]
) -> Iterator[Outcome]:
    on_start("Fetch the state")
    with borrowed_state(settings, url) as state:
        # Sensors count their tries in Dagster's runs. Without them no try would be the last.
        tries = runs_file(state.settings.home)
        state.bucket.download(_TRIES, tries)
        yield Outcome(f"Fetch the state from {url}")
        with open_pass(state.settings, on_start, state.note_alert) as graph:
            for outcome in graph.everything(since):
                yield outcome
                state.bucket.confirm()
        on_start("Save the state")
        if settings.repositories:
            state.bucket.publish(tries, _TRIES)
    yield Outcome(f"Save the state and the report to {url}")
