"""What differs only because head was compiled at another time, or for another target."""

import re

from msgspec.structs import replace

from cost_pipeline.check.sources import SourceDiff
from cost_pipeline.manifest.config import PLACEMENT, with_settings
from cost_pipeline.manifest.jinja import AMBIENT, config_arguments, traits_in, vars_in, words_in
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.manifest.template import statements_in

_ASSIGNED = re.compile(r"\{%[-+]?\s*(?:set|do)\s+(\w+)\s*(.?)")
_RELATIONS = frozenset({"this", "ref", "source"})


class Ambience:
    """Tells which of a node's Jinja follows the compile, and nothing that the change edits."""

    def __init__(self, old: Node, new: Node, sources: SourceDiff) -> None:
        self._vars_doubtful = sources.changed_vars is None or bool(sources.vars_changed_for(new))
        self._ambient: set[str] = set()
        self._edited: set[str] = set()
        self._with_vars: set[str] = set()
        for uid in new.macros:
            name, inputs = uid.rpartition(".")[2], sources.of_macro(uid)
            if inputs.macros & sources.changed_macros or "columns" in inputs.traits:
                self._edited.add(name)
            if inputs.traits & AMBIENT:
                self._ambient.add(name)
            if inputs.vars:
                self._with_vars.add(name)
        before, after = statements_in(old.raw_code), statements_in(new.raw_code)
        for statement in (*before, *after):
            if assigned := _ASSIGNED.match(statement):
                # What a `set` block holds is not in its opening tag.
                is_same = statement in before and statement in after and assigned[2] in "=."
                if not is_same or words_in(statement) & self._edited:
                    self._edited.add(assigned[1])
                elif self.holds(statement):
                    self._ambient.add(assigned[1])
                if self._reads_var(statement):
                    self._with_vars.add(assigned[1])

    def holds(self, code: str, also: frozenset[str] = frozenset()) -> bool:
        words = words_in(code)
        is_ambient = AMBIENT.intersection(traits_in(code)) or words & (self._ambient | also)
        return bool(is_ambient) and not words & self._edited

    def may_hide_a_var(self, code: str) -> bool:
        return self._vars_doubtful and self._reads_var(code)

    def _reads_var(self, code: str) -> bool:
        return bool(vars_in(code) or words_in(code) & self._with_vars)


def as_production_has_it(base: Project, head: Project) -> Project:
    """Head, with production's value for each unedited setting that follows the target."""
    sources, restored = SourceDiff(base, head), {}
    for uid, new in (*head.nodes.items(), *head.switched_off.items()):
        old, is_off = base.nodes.get(uid), uid in head.switched_off
        if old is None or not (
            is_off or old.config != new.config or old.placement != new.placement
        ):
            continue
        keys = _ambient_settings(old, new, sources)
        if not keys or (is_off and "enabled" not in keys):
            continue
        if old.is_ephemeral != new.is_ephemeral:
            keys.discard("materialized")
        node = replace(new, config=with_settings(new.config, old.config, keys))
        if any(key.removeprefix("target_") in PLACEMENT for key in keys):
            parts = zip(PLACEMENT, old.placement.split("."), new.placement.split("."), strict=False)
            placement = ".".join(a if {key, f"target_{key}"} & keys else b for key, a, b in parts)
            node = replace(node, placement=placement)
        # dbt does not resolve a disabled node's parents.
        restored[uid] = replace(node, parents=old.parents, macros=old.macros) if is_off else node
    return replace(head, nodes=head.nodes | restored) if restored else head


def _ambient_settings(old: Node, new: Node, sources: SourceDiff) -> set[str]:
    before, after = config_arguments(old.raw_code), config_arguments(new.raw_code)
    keys = {key for key, _ in old.ambient_settings.items() & new.ambient_settings.items()}
    keys -= before.keys() | after.keys()
    if shared := before.items() & after.items():
        ambience = Ambience(old, new, sources)
        keys.update(
            key
            for key, code in shared
            if ambience.holds(code, _RELATIONS) and not ambience.may_hide_a_var(code)
        )
    return keys
