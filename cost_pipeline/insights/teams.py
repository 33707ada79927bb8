"""Says whose spend a row is."""

import re
from collections.abc import Sequence

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.blame import CostStep
from cost_pipeline.insights.nodes import Lineage, NodeKey
from cost_pipeline.settings.teams import TeamRule
from cost_pipeline.words import matches

_TEAM_TAG = re.compile(r"team[:=_-](.+)", re.IGNORECASE)


class Teams:
    def __init__(self, rules: Sequence[TeamRule], lineage: Lineage) -> None:
        self._rules = rules
        self._lineage = lineage

    def of_node(self, key: NodeKey) -> str | None:
        """A test with no team of its own belongs to the team of what it tests."""
        tested = self._lineage.tested(key)
        infos = [self._lineage[each] for each in (key, tested) if each]
        for rule in self._rules:
            folders = [f"{path.rstrip('/')}/*" for path in rule.paths]
            for info in infos:
                if (
                    matches(rule.nodes, info.node, short_name(info.node))
                    or matches([*rule.paths, *folders], info.path)
                    or matches(rule.tags, *info.tags)
                ):
                    return rule.name
        for info in infos:
            tagged = (match[1] for tag in info.tags if (match := _TEAM_TAG.fullmatch(tag)))
            if team := info.group or next(tagged, None) or info.owner:
                return team
        return None

    def of_step(self, step: CostStep) -> str | None:
        if step.part is None:
            return self.of_node(step.key)
        client = step.node if step.part == "other_clients" else None
        return self.of_spend(None, None, client, step.node if step.part == "idle" else None)

    def of_spend(
        self, project: str | None, node: str | None, client: str | None, warehouse: str | None
    ) -> str | None:
        if node:
            return self.of_node(NodeKey(project, node))
        for rule in self._rules:
            if matches(rule.clients, client) or matches(rule.warehouses, warehouse):
                return rule.name
        return None
