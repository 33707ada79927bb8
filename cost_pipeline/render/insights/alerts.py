"""Alerts for a terminal and for Slack."""

import html
from typing import Any
from urllib.parse import quote

from cost_pipeline.insights.alerts import Alert, Delivery, Kind
from cost_pipeline.render.formats.terminal import paragraph, sections

_SECTION_CHARACTERS = 3000
_HEADINGS: dict[Kind, str] = {
    "step": "Cost went up",
    "spike": "Cost spiked",
    "budget": "Budget",
    "stale": "Stale data",
    "digest": "Weekly digest",
}


def alerts_text(delivery: Delivery) -> str:
    return sections(
        *(_alert("Sent", alert) for alert in delivery.sent),
        *(_alert("Not sent", alert) for alert in delivery.held),
        "" if delivery.sent or delivery.held else "No alert is due.",
        "\n".join(
            paragraph(f"`{name}` is snoozed through {day}.")
            for name, day in delivery.snoozed.items()
        ),
    )


def _alert(state: str, alert: Alert) -> str:
    owner = f" to {alert.owner}" if alert.owner else ""
    return "\n".join(
        [paragraph(f"{state}{owner}: {alert.title}"), *(paragraph(line, 2) for line in alert.lines)]
    )


def slack_message(alert: Alert, report_url: str | None) -> dict[str, Any]:
    """What users named goes in plain-text blocks, where Slack cannot read it as a mention."""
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
