"""One line of `doctor`'s output, and the attempts that more than one platform makes."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from cost_pipeline.errors import CostPipelineError
from cost_pipeline.platforms.history import History, Window
from cost_pipeline.store.ingest.source_table import SourceTable

_RECENT = timedelta(days=3)


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str = ""


def attempt(subject: str, probe: Callable[[], str], principal: str = "PRINCIPAL") -> Diagnosis:
    try:
        return Diagnosis(subject, "ok", probe())
    except CostPipelineError as error:
        return Diagnosis(subject, "failed", error.cause, error.fix.replace("PRINCIPAL", principal))


def signed_in(login: Diagnosis) -> Diagnosis:
    return (
        replace(login, message=f"runs queries as {login.message}")
        if login.status == "ok"
        else login
    )


def read_tables(
    history: History, tables: Iterable[SourceTable], principal: str
) -> Iterator[Diagnosis]:
    for table in tables:
        for scope in history.scopes(table.name):
            subject = table.title + (f" in {scope}" if scope else "")
            probe = functools.partial(_read_no_days, history, table.name, scope)
            read = attempt(subject, probe, principal)
            is_dispensable = table.is_optional and read.status == "failed"
            yield replace(read, status="warning") if is_dispensable else read


def _read_no_days(history: History, table: str, scope: str) -> str:
    """The pull's own query, over an empty window: it needs the same grants and columns."""
    today = recent().end
    for _ in history.read(table, scope, Window(today, today)):
        pass
    return "readable"


def recent() -> Window:
    today = datetime.now(UTC).date()
    return Window(today - _RECENT, today + timedelta(1))
