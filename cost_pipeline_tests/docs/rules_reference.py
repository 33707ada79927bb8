"""The reference page of the rules, made from their declarations."""

from typing import get_args

from cost_pipeline.check.report import Effect
from cost_pipeline.check.rules.registry import REASONS, RULES

_INTRODUCTION = """# Rules

What [the check](../check.md) reports. A policy's `check.severity` can name any rule, effect or
reason on this page, which is generated from the code.

A finding's `remedy` is the kind of action that its `fix` asks for. `full_refresh` becomes
`migrate_by_hand` for a snapshot or a model with `full_refresh: false`.
"""
_MEANINGS = {
    "fails": "The node errors on the next run.",
    "drops": "The node loses stored history.",
    "removed": "The node is no longer built, and its relation goes stale.",
    "diverges": "The node builds, but no longer equals its own full refresh.",
    "at_risk": "The change puts something in doubt that only a person can settle.",
    "costs": "The node costs more, or shows a costly pattern.",
    "note": "Something worth knowing.",
}
_NOT_CHECKED = """## Not checked

Each is a `warning` by default. Where a reason holds the status and the node is itself edited, a
pull request's status is not green until someone acknowledges that node.

| Reason | Holds the status | Meaning |
|---|---|---|"""


def rules_page():
    lines = [_INTRODUCTION]
    for effect in get_args(Effect):
        lines += [f"## `{effect}`\n\n{_MEANINGS[effect]}\n"]
        lines += ["| Rule | Severity | Remedy | Meaning |", "|---|---|---|---|"]
        lines += [
            f"| `{rule.code}` | {rule.default_severity} | {rule.remedy or ''} | {rule.summary} |"
            for rule in RULES.values()
            if rule.effect == effect
        ]
        lines.append("")
    lines.append(_NOT_CHECKED)
    lines += [f"| `{r.code}` | {'yes' * r.is_total} | {r.summary} |" for r in REASONS.values()]
    return "\n".join(lines) + "\n"
