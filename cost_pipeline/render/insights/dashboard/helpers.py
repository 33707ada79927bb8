"""The functions that the templates call."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup, escape

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.alerts import budget_doubt
from cost_pipeline.insights.dashboard import Dashboard
from cost_pipeline.insights.digest import TOP
from cost_pipeline.insights.explanation import drivers_of, step_groups
from cost_pipeline.insights.periods import Period
from cost_pipeline.money import format_money
from cost_pipeline.render.insights import wording
from cost_pipeline.words import count

_CODE = re.compile(r"`([^`]+)`")
_EXPLORED_AS = {"prices": "platform", **{k: k for k in ("stage", "client", "product", "platform")}}
"""The filter that shows each kind of subject that is a sum of workloads."""


def template_helpers(report: Dashboard) -> dict[str, Any]:
    names = _Names(report)
    return {
        "money": partial(format_money, currency=report.currency),
        "dollars": format_money,
        "change": partial(format_money, currency=report.currency, signed=True),
        "count": count,
        "day": _day,
        "span": _span,
        "prose": names.prose,
        "workload": names.workload,
        "kind": names.kind,
        "href": _href,
        "link": _link,
        "width": _width,
        "is_partial_week": report.is_partial_week,
        "budget_doubt": partial(budget_doubt, currency=report.currency),
        "drivers": drivers_of(report.why),
        "step_groups": step_groups(report.why),
        "top": TOP,
        "words": wording,
    }


class _Names:
    """Makes the name of each workload and team a link to its page."""

    def __init__(self, report: Dashboard) -> None:
        cube = report.cube
        self._names = {
            subject: name or short_name(subject)
            for subject, name in zip(cube.labels["workload"], cube.names, strict=True)
            if subject
        }
        self._teams = set(cube.labels["team"])
        # A model and the source that it stages often share a name. The model is meant.
        built = {key: name for key, name in self._names.items() if not key.startswith("source.")}
        uses = Counter(built.values())
        self._subjects = {name: subject for subject, name in built.items() if uses[name] == 1}

    def kind(self, subject: str) -> str:
        return wording.kind_of(subject, self._names.get(subject, ""))

    def workload(self, subject: str, name: str = "") -> Markup:
        name = name or self._names.get(subject) or short_name(subject)
        kind, _, key = subject.partition(":")
        if subject in self._names:
            to = _href(view="nodes", node=subject)
        elif kind in _EXPLORED_AS:
            to = _href(view="explore", by="workload", **{_EXPLORED_AS[kind]: key})
        else:
            return escape(name)
        return Markup('<a href="{}" title="{}">{}</a>').format(to, subject, name)

    def prose(self, text: str) -> Markup:
        """Escape a sentence, and set the names between backticks as code."""
        pieces = _CODE.split(text)
        return Markup().join(
            Markup("<code>{}</code>").format(self._named(piece)) if at % 2 else piece
            for at, piece in enumerate(pieces)
        )

    def _named(self, name: str) -> str:
        if name in self._names or name in self._subjects:
            return self.workload(self._subjects.get(name, name), name)
        if name in self._teams:
            return Markup('<a href="{}">{}</a>').format(_href(view="teams", team=name), name)
        return name


def _href(**state: str) -> str:
    return f"#{urlencode(state)}"


def _day(day: date, *, year: bool = False) -> str:
    return f"{day.day} {day:%b}" + (f" {day.year}" if year else "")


def _span(period: Period) -> str:
    return _day(period.end) if period.days == 1 else f"{_day(period.start)} to {_day(period.end)}"


def _link(text: str, url: str | None) -> Markup:
    if url and url.startswith(("https://", "http://")):
        return Markup('<a href="{}" rel="noreferrer">{}</a>').format(url, text)
    return escape(text)


def _width(amount: Decimal | None, among: Iterable[Decimal | None]) -> str:
    """A bar's length, against the longest of its group."""
    longest = max((abs(each) for each in among if each), default=None)
    return f"{abs(amount) / longest:.1%}" if amount and longest else "0%"
