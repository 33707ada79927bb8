"""The functions that the templates call."""

import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup, escape

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.dashboard import Dashboard
from cost_pipeline.insights.digest import TOP
from cost_pipeline.insights.drivers import drivers_of, step_groups
from cost_pipeline.money import format_money
from cost_pipeline.render.insights import wording as insight_words

_CODE = re.compile(r"`([^`]+)`")


def template_helpers(report: Dashboard) -> dict[str, Any]:
    return {
        "money": partial(format_money, currency=report.currency),
        "dollars": format_money,
        "change": partial(format_money, currency=report.currency, signed=True),
        "day": _day,
        "prose": _prose,
        "link": _link,
        "width": _width,
        "short_name": short_name,
        "node_href": lambda node: "#" + urlencode({"view": "nodes", "node": node}),
        "is_partial_week": report.is_partial_week,
        "drivers": drivers_of(report.why),
        "step_groups": step_groups(report.why),
        "top": TOP,
        "words": insight_words,
    }


def _day(day: date, *, year: bool = False) -> str:
    return f"{day.day} {day:%b}" + (f" {day.year}" if year else "")


def _prose(text: str) -> Markup:
    """Escape a sentence, and set the names between backticks as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


def _link(text: str, url: str | None) -> Markup:
    if url and url.startswith(("https://", "http://")):
        return Markup('<a href="{}" rel="noreferrer">{}</a>').format(url, text)
    return escape(text)


def _width(amount: Decimal | None, among: Iterable[Decimal | None]) -> str:
    """A bar's length, against the longest of its group."""
    longest = max((abs(each) for each in among if each), default=None)
    return f"{abs(amount) / longest:.1%}" if amount and longest else "0%"
