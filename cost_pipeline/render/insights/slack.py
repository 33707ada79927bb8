"""An alert as a Slack message. What users named goes in plain-text blocks, where it stays text."""

import html
from typing import Any
from urllib.parse import quote

from cost_pipeline.insights.alerts import Alert, Kind

_SECTION_CHARACTERS = 3000
_HEADINGS: dict[Kind, str] = {
    "step": "Cost went up",
    "budget": "Budget",
    "stale": "Stale data",
    "digest": "Weekly digest",
}


def slack_message(alert: Alert, report_url: str | None) -> dict[str, Any]:
    owner = [f"Owner: {alert.owner}"] if alert.owner else []
    blocks = [
        {"type": "header", "text": _plain(_HEADINGS[alert.kind])},
        {"type": "section", "text": _plain(alert.title)},
        {
            "type": "section",
            "text": _plain("\n".join(f"• {line}" for line in (*alert.lines, *owner)) or "-"),
        },
    ]
    links = [
        f"<{_escape(quote(url, safe=':/?#=&%'))}|{label}>"
        for url, label in ((alert.url, "Pull request"), (report_url, "Dashboard"))
        if url and url.startswith(("https://", "http://"))
    ]
    if links:
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": " · ".join(links)}})
    return {"text": _plain(alert.title)["text"], "mrkdwn": False, "blocks": blocks}


def _plain(text: str) -> dict[str, Any]:
    escaped = _escape(text.replace("`", ""))
    if len(escaped) > _SECTION_CHARACTERS:
        cut = escaped[: _SECTION_CHARACTERS - 1]
        # Not in the middle of an entity.
        escaped = cut[:-4] + cut[-4:].partition("&")[0] + "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _escape(text: str) -> str:
    return html.escape(text, quote=False)
