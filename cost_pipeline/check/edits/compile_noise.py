"""What differs only because head was compiled at another time, or for another target."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from cost_pipeline.check.edits.sql_inputs import SourceDiff
from cost_pipeline.manifest.config import PLACEMENT, with_settings
from cost_pipeline.manifest.jinja import (
    AMBIENT,
    ANY_VAR,
    config_arguments,
    traits_in,
    vars_in,
    words_in,
)
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.manifest.template import holes_in, statements_in

_ASSIGNED = re.compile(r"\{%[-+]?\s*(?:set|do)\s+(\w+)\s*(.?)")
_EDITED, _NEW_VAR, _UNKNOWN_VAR = "edited", "new var", "unknown var"
_RELATIONS = frozenset({"this", "ref", "source"})


class Ambience:
    """Tells which of a node's Jinja follows the compile, and nothing that the change edits."""

    def __init__(self, old: Node, new: Node, sources: SourceDiff) -> None:
        self._old, self._new = old, new
        self._vars_unknown = sources.changed_vars is None
        self._changed_vars = sources.vars_changed_for(new)
        self._traits: dict[str, frozenset[str]] = {}
        """What each macro or Jinja variable depends on."""
        for uid in new.macros:
            inputs = sources.of_macro(uid)
            is_edited = bool(inputs.macros & sources.changed_macros)
            traits = (
                inputs.traits | self._of_vars(inputs.vars) | ({_EDITED} if is_edited else set())
            )
            self._traits[uid.rpartition(".")[2]] = traits
        before, after = ([*holes_in(n.raw_code), *statements_in(n.raw_code)] for n in (old, new))
        # A variable depends on its statement and on the block around it, which may need others.
        for code in (*before, *after) * 2:
            for name, sign in _ASSIGNED.findall(code):
                # What a `set` block holds is not in its opening tag.
                is_same = code in before and code in after and sign in "=."
                traits = self._traits.get(name, frozenset()) | self._of(code)
                self._traits[name] = traits if is_same else traits | {_EDITED}

    def holds(self, code: str, words: frozenset[str] = frozenset()) -> bool:
        """`words` count as ambient too."""
        traits = self._of(code)
        return bool(traits & AMBIENT or words & words_in(code)) and not traits & {
            _EDITED,
            "columns",
        }

    def may_hide_a_var(self, code: str) -> bool:
        return not self._of(code).isdisjoint((_NEW_VAR, _UNKNOWN_VAR))

    def is_filter(self, code: str) -> bool:
        return "incremental" in self._of(code)

    @property
    def has_same_filter(self) -> bool:
        before, after = (
            list(filter(self.is_filter, holes_in(node.raw_code))) for node in (self._old, self._new)
        )
        return before == after and not any(self._of(code) & {_EDITED, _NEW_VAR} for code in after)

    def _of(self, code: str) -> frozenset[str]:
        named = (self._traits.get(word, ()) for word in words_in(code))
        return self._of_vars(vars_in(code)).union(traits_in(code), *named)

    def _of_vars(self, names: Collection[str]) -> frozenset[str]:
        if self._changed_vars and (ANY_VAR in names or self._changed_vars.intersection(names)):
            return frozenset([_NEW_VAR])
        return frozenset([_UNKNOWN_VAR] if names and self._vars_unknown else [])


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
