"""`alerts` for a terminal."""

from cost_pipeline.insights.alerts import Alert, Delivery
from cost_pipeline.render.formats.terminal import paragraph, sections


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
