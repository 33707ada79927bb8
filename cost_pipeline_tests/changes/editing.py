"""What every edit works with: the case, the columns at each step, and a guard against luck."""

from copy import deepcopy
from dataclasses import dataclass
from random import Random

from cost_pipeline_tests.changes import expressions as ex
from cost_pipeline_tests.changes.sandbox import Sandbox, Unfit
from cost_pipeline_tests.changes.shapes import KEY, PREVIOUS, TIME, Case, Item

# Far beyond the data on both sides, so that no threshold or `greatest` hides it.
_ANY_NUMBER = "cast[hash({0}) % 20000|integer] - 5000"
_NOISE = {
    "int": _ANY_NUMBER,
    "decimal": _ANY_NUMBER,
    "text": "cast[hash({0}) % 50|varchar]",
    "bool": "hash({0}, 1) % 2 = 0",
    "date": "date '2025-05-01' + cast[hash({0}) % 150|integer]",
    "timestamp": "timestamp '2025-05-01' + to_days(cast[hash({0}) % 150|integer])",
}


@dataclass
class Editor:
    """`case` is a private copy, and the sandbox holds its tables as they were before the edit."""

    rng: Random
    sandbox: Sandbox
    case: Case

    def any_query(self, among=None):
        """A node, more often one that others read or that reaches stored rows."""
        nodes = self.case.queries if among is None else list(among)
        return ex.pick(self.rng, [node for node in nodes for _ in range(self._interest(node))])

    def _interest(self, node):
        below = self.case.descendants(node)
        stateful = any(other.kind in ("incremental", "snapshot") for other in (node, *below))
        return 1 + 2 * bool(below) + 3 * stateful

    def any_step(self, node):
        return self.rng.choice(node.steps + node.steps[-1:] * 2)

    def after(self, node, step):
        place = next(place for place, other in enumerate(node.steps) if other is step)
        return self.sandbox.output(self.case, node, node.steps[: place + 1])

    def inputs(self, node, step):
        """The tables that a step reads, by side."""
        if step.source == PREVIOUS:
            tables = {"a": self.after(node, node.steps[node.steps.index(step) - 1])}
        else:
            tables = {"a": self.sandbox.relation(self.case, step.source)}
        if step.join:
            tables["b"] = self.sandbox.relation(self.case, step.join.relation)
        return tables

    def visible(self, node, step):
        tables = self.inputs(node, step)
        shared = tables["a"].types.keys() & tables["b"].types.keys() if step.join else ()
        return [c for side, table in tables.items() for c in ex.columns_of(table, side, shared)]

    def item(self, node, step):
        """An output of the step to rewrite, with its kind. A star gains a `replace` for it."""
        table = self.after(node, step)
        name = ex.pick(self.rng, (name for name in table.types if name not in (KEY, TIME)))
        items = step.named + [item for star in step.stars for item in star.replace]
        item = next((item for item in items if item.name == name), None)
        if item is None:
            item = Item(f"@!a.{name}", name)
            if name not in self.inputs(node, step)["a"].types:
                raise Unfit
            ex.pick(self.rng, step.stars[:1]).replace.append(item)
        if item.grouped:
            raise Unfit
        return item, table.kind(name)

    def old_content(self, case=None):
        tables = self.sandbox.build(case or self.case, old_rows=True)
        return {label: table.content()[1] for label, table in tables.items() if table}

    def altered(self, before, case=None):
        """The nodes whose old rows are no longer what they were."""
        after = self.old_content(case)
        return {label for label in before.keys() & after.keys() if before[label] != after[label]}

    def reached_by(self, before, items):
        """The nodes that depend on these (item, kind) pairs, found by filling them with noise."""
        originals = [item.sql for item, _ in items]
        for item, kind in items:
            if kind not in _NOISE:
                raise Unfit
            noise = _NOISE[kind].format(item.sql)
            item.sql = f"case when hash({item.sql}, 2) % 5 > 0 then {noise} end"
        noisy = deepcopy(self.case)
        for (item, _), sql in zip(items, originals, strict=True):
            item.sql = sql
        return self.altered(before, noisy)

    def require_altered(self, before, labels):
        """Refuse an edit that leaves old rows as they were only by luck."""
        after = self.old_content()
        if any(before[label] == after.get(label) for label in labels if label in before):
            raise Unfit
