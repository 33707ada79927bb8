"""A model's SQL under changed vars, where Slim CI did not compile it.

`state:modified` does not see a var, so such a model has no compiled SQL in head. Its Jinja is
rendered here twice, under the old vars and under the new. The result counts only if the first
rendering fits the SQL that dbt compiled for base.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable

from cost_pipeline.check.edits.sql_inputs import SourceDiff
from cost_pipeline.manifest.jinja import ANY_VAR, Reference, read
from cost_pipeline.manifest.macros import macro_name
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.manifest.sandbox import MARK, Model, Rendered, Vars, render
from cost_pipeline.manifest.template import Names, locate
from cost_pipeline.manifest.variables import known_values


class NewVars:
    def __init__(
        self, base: Project, head: Project, sources: SourceDiff, names: Callable[[Node], Names]
    ) -> None:
        self._base, self._head, self._sources, self._names = base, head, sources, names
        self._vars = [Vars(known_values(p), frozenset(p.vars or ())) for p in (base, head)]

    def applied_to(self, uid: str, compiled: str | None, *, is_incremental: bool) -> str | None:
        """What becomes of one form of base's SQL. None if that cannot be told."""
        if uid not in self._rendered:
            return None
        before, after = self._rendered[uid][is_incremental]
        return (
            _with_marks_filled(compiled, before, after) if compiled and before and after else None
        )

    @functools.cached_property
    def _rendered(self) -> dict[str, Rendered]:
        """All such models at once, since rendering starts a process."""
        nodes = self._head.nodes.values() if self._sources.changed_vars else ()
        models = {
            node.unique_id: Model(jinja, self._relations(self._base.nodes[node.unique_id]))
            for node in nodes
            if self._only_needs_new_vars(node) and (jinja := self._with_its_macros(node))
        }
        return render(models, self._vars) if models else {}

    def _only_needs_new_vars(self, new: Node) -> bool:
        old = self._base.nodes.get(new.unique_id)
        if old is None or new.compiled_code is not None:
            return False
        if {reason.kind for reason in self._sources.reasons(old, new)} != {"var"}:
            return False
        changed = self._sources.vars_changed_for(new)
        return all(changed & side.names <= side.values.keys() for side in self._vars)

    def _with_its_macros(self, node: Node) -> str | None:
        """The macros whose text is known, then the node. None if another reads a changed var."""
        macros, changed = self._head.macros, self._sources.vars_changed_for(node) | {ANY_VAR}
        reached = sorted(self._sources.inputs("head", node.unique_id).macros & macros.keys())
        texts = {uid: text for uid in reached if (text := macros[uid].template)}
        jinja = "".join([*texts.values(), node.raw_code])
        # The sandbox finds a macro's text by its bare name, and not as `package.name`.
        qualified = {macro_name(call.name) for call in read(jinja).calls if "." in call.name}
        names = Counter(map(macro_name, reached))
        for uid in reached:
            if uid in texts and names[macro_name(uid)] > 1:
                return None
            is_rendered = uid in texts and macro_name(uid) not in qualified
            if not is_rendered and self._sources.of_macro(uid).vars & changed:
                return None
        return jinja

    def _relations(self, node: Node) -> dict[str, str]:
        references = {"this": Reference("this")}
        for parent in filter(None, map(self._base.nodes.get, node.parents)):
            function, spellings = "ref", [(parent.name,), (parent.package, parent.name)]
            if parent.resource_type == "source":
                function, spellings = "source", [(parent.unique_id.split(".")[2], parent.name)]
            for names in spellings:
                references[f"{function}({', '.join(map(repr, names))})"] = Reference(
                    function, names
                )
        name_of = self._names(node)
        return {call: name for call, each in references.items() if (name := name_of(each))}


def _with_marks_filled(compiled: str, before: str, after: str) -> str | None:
    """`after`, with what dbt wrote in `compiled` wherever `before` has the same mark.

    If `before` is `select <a> * 2` and `compiled` is `select price * 2`, then `<a>` is `price`,
    and `select <a> * 3` becomes `select price * 3`.
    """
    old, new = MARK.split(before), MARK.split(after)
    # One call can write other text each time, so its nth mark takes its nth output. That holds
    # only while the call is made as often as before.
    old_counts = Counter(old[1::2])
    if any(old_counts[mark] != count for mark, count in Counter(new[1::2]).items()):
        return None
    parts = [None if n % 2 else text for n, text in enumerate(old)]
    places = locate(parts, [(n, n + 1) for n in range(1, len(old), 2)], compiled)
    if places is None:
        return None
    outputs = defaultdict(list)
    for mark, place in zip(old[1::2], places, strict=True):
        outputs[mark].append(compiled[place])
    return MARK.sub(lambda mark: outputs[mark[1]].pop(0), after)
