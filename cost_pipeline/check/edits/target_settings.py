"""Undo the differences in config that come only from CI's target.

With `materialized='table' if target.name == 'prod' else 'view'`, CI's manifest says `view`. As long
as that Jinja is not edited, production will go on building a table.
"""

from msgspec.structs import replace

from cost_pipeline.check.edits.input_diff import InputDiff
from cost_pipeline.check.edits.jinja_diff import JinjaDiff
from cost_pipeline.manifest.config import PLACEMENT, with_settings
from cost_pipeline.manifest.jinja import read
from cost_pipeline.manifest.project import Node, Project

# A relation's name holds the target's schema.
_RELATIONS = frozenset({"this", "ref", "source"})


def as_production_has_it(base: Project, head: Project) -> Project:
    """Head, with production's value for each unedited setting that follows the target."""
    input_diff, restored = InputDiff(base, head), {}
    for uid, new in (*head.nodes.items(), *head.switched_off.items()):
        old, is_off = base.nodes.get(uid), uid in head.switched_off
        if old is None or not (
            is_off or old.config != new.config or old.placement != new.placement
        ):
            continue
        keys = _following_the_target(old, new, input_diff)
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


def _following_the_target(old: Node, new: Node, input_diff: InputDiff) -> set[str]:
    """The settings whose Jinja is unedited and depends on the target, whether in YAML or in the
    model's own `config(...)`, which overrides YAML."""
    before, after = read(old.raw_code).config, read(new.raw_code).config
    in_yaml = {key for key, _ in old.target_settings.items() & new.target_settings.items()}
    jinja = JinjaDiff(old, new, input_diff)
    return (in_yaml - before.keys() - after.keys()) | {
        key
        for key, code in before.items() & after.items()
        if jinja.follows_compile(code, _RELATIONS) and not jinja.may_read_changed_var(code)
    }
