"""Each node's SQL on both sides, in production's names and in like forms."""

import contextlib
import functools
import re
from collections.abc import Callable
from datetime import date
from typing import Literal

from cost_pipeline.check.edits.compile_noise import Ambience
from cost_pipeline.check.edits.production_names import Naming
from cost_pipeline.check.edits.sql_inputs import SourceDiff
from cost_pipeline.manifest.graph import reachable
from cost_pipeline.manifest.jinja import AMBIENT
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.manifest.template import (
    Forms,
    Names,
    both_forms,
    is_incremental_only,
    outputs_in,
    with_outputs,
)
from cost_pipeline.manifest.variables import known_values

Side = Literal["base", "head"]
SIDES: tuple[Side, Side] = ("base", "head")
INLINED = "__dbt__cte__"
UNKNOWN = Forms(None, None)

# Traits that make one commit compile differently from one run or target to the next.
_UNSTABLE = AMBIENT | {"columns", "query"}
_UUID_OR_SERIES = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|generated_number <= \d+")
_TIME = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)([T _]\d\d:?\d\d(:?\d\d)?(\.\d+)?(Z|\+00:00)?)?")
_RECENT_DAYS = 35
_PARENT_CALL = re.compile(r"""(ref|source)\(\s*(?:["']\w+["']\s*,\s*)?["'](\w+)["']\s*\)""")


class Statements:
    def __init__(self, base: Project, head: Project, naming: Naming, sources: SourceDiff) -> None:
        self._base, self._head = base, head
        self._naming, self._sources = naming, sources
        self._values = {"base": known_values(base), "head": known_values(head)}
        self.own = functools.cache(self._own)
        """A node's SQL without the CTEs that dbt injects for its ephemeral parents."""

    def whole(self, side: Side, uid: str) -> Forms:
        """A node's SQL as the warehouse gets it."""
        old, new = self._base.nodes.get(uid), self._head.nodes.get(uid)
        sides = (old, new) if side == "base" else (new, old)
        node = next((node for node in sides if node and node.compiled_code), None)
        forms = self.own(side, uid)
        if node is None or node.inlined is None or node.compiled_code is None:
            return forms
        start, end = _injected(node)
        injected = node.compiled_code[start:end]
        if node is new:
            injected = self._naming.in_production_names(injected, self._named_by(node))
        return Forms(*(sql and _inject(sql, injected) for sql in forms))

    def is_filtered(self, side: Side, uid: str) -> bool:
        """A normal run of this incremental model reads less than a full refresh."""
        node = (self._base if side == "base" else self._head).nodes[uid]
        return (
            node.config.incremental_strategy == "microbatch"
            or "incremental" in self._sources.inputs(side, uid).traits
            or "macro.dbt.is_incremental" in node.macros
            or bool(node.relation_name and node.relation_name in (node.compiled_code or ""))
        )

    def asks_the_warehouse(self, node: Node) -> bool:
        """Its SQL is written from a query's result, so another compile may give other columns."""
        side = "head" if node is self._head.nodes.get(node.unique_id) else "base"
        return not self._sources.inputs(side, node.unique_id).traits.isdisjoint(
            ("columns", "query")
        )

    def names(self, node: Node) -> Names:
        def name(call: str) -> str | None:
            found = node if call == "this" else self.parent_called(node, call)
            if found and found.is_ephemeral:
                aliased = f"{INLINED}{found.alias}"
                return (
                    aliased if aliased in (node.compiled_code or "") else f"{INLINED}{found.name}"
                )
            if found and node is self._base.nodes.get(node.unique_id):
                return found.relation_name
            return self._naming.production_name(found.unique_id) if found else None

        return name

    def parent_called(self, node: Node, call: str) -> Node | None:
        """The one parent that a plain `ref(...)` or `source(...)` can stand for."""
        called = _PARENT_CALL.fullmatch(call)
        project = self._base if node is self._base.nodes.get(node.unique_id) else self._head
        parents = {uid: project.nodes.get(uid) for uid in node.parents} if called else {}
        found = [
            parent
            for parent in parents.values()
            if called and parent and parent.name == called[2]
            if (parent.resource_type == "source") == (called[1] == "source")
        ]
        return found[0] if len(found) == 1 else None

    def _own(self, side: Side, uid: str) -> Forms:
        old, new = self._base.nodes.get(uid), self._head.nodes.get(uid)
        if side == "head":
            return self._in_head(old, new) if new else UNKNOWN
        if old and old.compiled_code is None and new and self._sources.is_untouched(old, new):
            return self._compiled("head", new)
        return self._compiled("base", old) if old else UNKNOWN

    def _in_head(self, old: Node | None, new: Node) -> Forms:
        forms = self._compiled("head", new)
        if old is None or old.is_incremental != new.is_incremental:
            is_reusable = old and new.compiled_code is None and self._sources.is_untouched(old, new)
            full = self.own("base", new.unique_id).full if is_reusable else None
            return Forms(full, None if new.is_incremental else full) if full else forms
        before = self.own("base", new.unique_id)
        if forms == before:
            return before
        if not self._sources.is_untouched(old, new):
            if new.compiled_code is None:
                return self._with_new_vars(new.unique_id)
            return self._compiled_like_base(old, new, forms)
        if new.compiled_code is None:
            return before
        inputs = self._sources.inputs("head", new.unique_id)
        pairs = [(a, b) for a, b in zip(before, forms, strict=True) if a and b]
        is_explained = inputs.traits & _UNSTABLE or self._sources.dbt_upgraded or not pairs
        if is_explained and not (inputs.vars and self._sources.changed_vars is None):
            return before
        # A var may have changed, so only what is known to come from the compile is let go.
        forms = self._compiled_like_base(old, new, forms)
        pairs = [(a, b) for a, b in zip(before, forms, strict=True) if a and b]
        if inputs.traits & {"volatile", "query"}:
            pairs = [(_masked(a, self._base), _masked(b, self._head)) for a, b in pairs]
        return before if all(a.split() == b.split() for a, b in pairs) else forms

    def _compiled_like_base(self, old: Node, new: Node, forms: Forms) -> Forms:
        """Head's SQL, with what base got from `run_started_at`, `target` and an unedited filter."""
        is_ambient = self._sources.inputs("head", new.unique_id).traits & AMBIENT
        if forms.incremental and not is_ambient:
            return forms
        ambience, before = Ambience(old, new, self._sources), self.own("base", old.unique_id)

        def like(
            sql: str | None, base_sql: str | None, wanted: Callable[[str], bool]
        ) -> str | None:
            found = outputs_in(old.raw_code, base_sql, self.names(old), wanted) if base_sql else {}
            # A var may have changed the output, unless production has none.
            found = {
                code: output
                for code, output in found.items()
                if not (output and ambience.may_hide_a_var(code)) or wanted == ambience.is_filter
            }
            return (
                with_outputs(new.raw_code, sql, self.names(new), found) if sql and found else None
            )

        def is_in_both_forms(code: str) -> bool:
            return ambience.holds(code) and not ambience.is_filter(code)

        full = like(forms.full, before.full or before.incremental, is_in_both_forms) or forms.full
        if forms.incremental:
            incremental = like(forms.incremental, before.incremental, ambience.holds)
            return Forms(full, incremental or forms.incremental)
        is_known = ambience.has_same_filter
        return Forms(full, like(full, before.incremental, ambience.is_filter) if is_known else None)

    def _with_new_vars(self, uid: str) -> Forms:
        """Slim CI does not select a model whose only change is a var."""
        if uid not in self._rendered:
            return UNKNOWN
        from cost_pipeline.manifest.rendering import with_new_vars

        return with_new_vars(self.own("base", uid), self._rendered[uid])

    @functools.cached_property
    def _rendered(self) -> dict[str, list[list[str | None]]]:
        """All such models at once, since rendering starts a process."""
        nodes = self._head.nodes.values() if self._sources.changed_vars else ()
        codes = {node.unique_id: code for node in nodes if (code := self._jinja_to_render(node))}
        if not codes:
            return {}
        # Loads Jinja, which no other check needs.
        from cost_pipeline.manifest.sandbox import Model, Vars, render

        models = {u: Model(code, self._relations(self._base.nodes[u])) for u, code in codes.items()}
        sides = [
            Vars(self._values[side], frozenset(project.vars or ()))
            for side, project in zip(SIDES, (self._base, self._head), strict=True)
        ]
        return render(models, sides)

    def _jinja_to_render(self, new: Node) -> str | None:
        old = self._base.nodes.get(new.unique_id)
        if old is None or new.compiled_code is not None:
            return None
        if {reason.kind for reason in self._sources.reasons(old, new)} != {"var"}:
            return None
        changed = self._sources.vars_changed_for(new)
        for side, project in zip(SIDES, (self._base, self._head), strict=True):
            if changed.intersection(project.vars or ()) - self._values[side].keys():
                return None
        return self._sources.with_its_macros(new)

    def _relations(self, node: Node) -> dict[str, str]:
        calls, names = ["this"], self.names(node)
        for parent in filter(None, map(self._base.nodes.get, node.parents)):
            if parent.resource_type == "source":
                calls.append(f"source({parent.unique_id.split('.')[2]!r}, {parent.name!r})")
            else:
                calls += [f"ref({parent.name!r})", f"ref({parent.package!r}, {parent.name!r})"]
        return {call: name for call in calls if (name := names(call))}

    def _compiled(self, side: Side, node: Node) -> Forms:
        if node.compiled_code is None:
            return UNKNOWN
        sql, this = _without_injected(node), node.relation_name
        if side == "head":
            sql = self._naming.in_production_names(sql, self._named_by(node))
            this = self._naming.production_name(node.unique_id)
        return self._forms(side, node, sql, this or "")

    def _forms(self, side: Side, node: Node, sql: str, this: str) -> Forms:
        if not node.is_incremental or not self.is_filtered(side, node.unique_id):
            return Forms(sql, sql)
        if node.config.incremental_strategy == "microbatch" and this not in sql:
            return Forms(sql, sql)
        reads_itself = bool(this) and this in sql
        values = {name: str(value) for name, value in self._values[side].items()}
        found = both_forms(node.raw_code, sql, self.names(node), values)
        if found and not (found.full and reads_itself and this in found.full):
            return found
        # In production's schema the table exists, so what the filter's Jinja wrote is the filter.
        is_filter, names = Ambience(node, node, self._sources).is_filter, self.names(node)
        wrote = outputs_in(node.raw_code, sql, names, is_filter)
        exists = side == "base" or (self._naming.same_target and node.unique_id in self._base.nodes)
        if not (reads_itself or (exists and any(wrote.values()))):
            return Forms(sql, None)
        full = None
        if wrote and all(map(is_incremental_only, wrote)):
            full = with_outputs(node.raw_code, sql, names, dict.fromkeys(wrote, ""))
        return Forms(None if full and this and this in full else full, sql)

    def _named_by(self, node: Node) -> list[str]:
        nodes = self._head.nodes

        def inlines(uid: str) -> tuple[str, ...]:
            is_inlined = uid == node.unique_id or (uid in nodes and nodes[uid].is_ephemeral)
            return nodes[uid].parents if is_inlined else ()

        return [node.unique_id, *reachable([node.unique_id], inlines)]


def _injected(node: Node) -> tuple[int, int]:
    """The injected CTEs, with the comma or the `with` that dbt added for them."""
    assert node.inlined and node.compiled_code
    (start, end), sql = node.inlined, node.compiled_code
    if comma := re.compile(r"\s*,").match(sql, end):
        return start, comma.end()
    return sql.lower().rfind("with", 0, start), end


def _without_injected(node: Node) -> str:
    assert node.compiled_code
    if node.inlined is None:
        return node.compiled_code
    start, end = _injected(node)
    return node.compiled_code[:start] + node.compiled_code[end:]


def _inject(sql: str, injected: str) -> str:
    ctes = re.sub(r"(?i)^with\b|,$", "", injected.strip())
    opening = re.match(r"(?is)(\s|--[^\n]*\n|/\*.*?\*/)*+with(\s+recursive)?\b", sql)
    if opening is None:
        return f"with {ctes}\n{sql}"
    return f"{opening[0]} {ctes},{sql[opening.end() :]}"


def _masked(sql: str, project: Project) -> str:
    def unless_old(found: re.Match[str]) -> str:
        with contextlib.suppress(ValueError):
            compiled_on = date.fromisoformat((project.generated_at or "")[:10])
            age = compiled_on - date(int(found[1]), int(found[2]), int(found[3]))
            if -1 <= age.days <= _RECENT_DAYS:
                return ""
        return found[0]

    return _TIME.sub(unless_old, _UUID_OR_SERIES.sub("", sql))
