"""Report what the change can affect but the check cannot judge, such as hooks and Python models.
Each gives a "not checked" entry, so that the verdict is not `safe`."""

import re
from collections.abc import Iterator

from cost_pipeline.check.rules.access_hooks import ROW_ACCESS_CHANGED, only_sets_row_access
from cost_pipeline.check.rules.context import Context, by_cause
from cost_pipeline.check.rules.reasons import (
    BUILD_MACRO,
    HOOK,
    OTHER_TARGET,
    SEED_NOT_READ,
    STALE,
    UNLIKE_FORMS,
    UPSTREAM_NOT_CHECKED,
    VARS_UNKNOWN,
)
from cost_pipeline.check.rules.rule import Entry, listed
from cost_pipeline.manifest.graph import reachable
from cost_pipeline.manifest.hooks import has_hooks, has_new_hook, hook_code, lost_setup
from cost_pipeline.manifest.macros import InputFinder, macro_name

_NAMING_MACROS = ("generate_schema_name", "generate_alias_name", "generate_database_name")
_STRATEGY_MACRO = re.compile(r"get_incremental_\w+_sql")


def unanalysed_nodes(context: Context) -> Iterator[Entry]:
    nodes, graph = context.comparison.head.nodes, context.comparison.graph
    in_doubt = {
        uid: forecast
        for uid, forecast in context.forecasts.items()
        if forecast.sql.doubt or forecast.sql.caveat
    }
    said: set[tuple[str, str]] = set()

    def checked_children(uid: str) -> Iterator[str]:
        """Stop at a node that is itself not checked. It reports its own descendants."""
        return (child for child in graph.children(uid) if child not in in_doubt)

    for forecast in in_doubt.values():
        doubt = forecast.sql.doubt or forecast.sql.caveat
        assert doubt
        yield from doubt.reason.entries(forecast.uid, forecast.own_cause, doubt.message)
        message = f"It depends on {context.name(forecast.uid)}, which was not checked."
        for uid in sorted(reachable([forecast.uid], checked_children)) if forecast.old else ():
            causes = {cause for cause in forecast.own_cause if (uid, cause) not in said}
            if nodes[uid].resource_type in ("model", "snapshot"):
                said.update((uid, cause) for cause in causes)
                yield from UPSTREAM_NOT_CHECKED.entries(uid, causes, message)


def branches_for_other_targets(context: Context) -> Iterator[Entry]:
    """CI's compile does not show what `{% if target.name == 'prod' %}` holds."""
    comparison, input_diff = context.comparison, context.comparison.input_diff
    base, head = comparison.base, comparison.head
    macros = {
        uid
        for uid in input_diff.changed_macros & head.macros.keys() & base.macros.keys()
        if uid.startswith(f"macro.{head.name}.")
        and base.macros[uid].target_branches != head.macros[uid].target_branches
    }
    for uid in sorted(head.switched_off.keys() - base.switched_off.keys() - base.nodes.keys()):
        if uid in (head.disabled or ()) and not comparison.naming.same_target:
            message = "It is disabled under this target, but production's may enable it."
            yield from OTHER_TARGET.entries(uid, [uid], message)
    variables = input_diff.target_vars & (input_diff.changed_vars or frozenset())
    for uid, new in head.nodes.items():
        if uid not in base.nodes or new.resource_type not in ("model", "snapshot"):
            continue
        inputs = input_diff.inputs("head", uid) if macros or variables else None
        is_reached = inputs and (inputs.macros & macros or inputs.vars & variables)
        if is_reached or comparison.statements.has_unseen_target_edit(uid):
            if not comparison.naming.same_target:
                message = "Code that depends on `target` changed. Compile with production's target."
                yield from OTHER_TARGET.entries(uid, [uid], message)


def unseen_filters(context: Context) -> Iterator[Entry]:
    """The `is_incremental()` code is edited, but the form of the SQL that shows it was not
    compiled."""
    comparison, statements = context.comparison, context.comparison.statements
    for uid, new in comparison.head.nodes.items():
        old = comparison.base.nodes.get(uid) if new.is_incremental else None
        if not (old and new.compiled_code and comparison.input_diff.reasons(old, new)):
            continue
        before, after = statements.own("base", uid), statements.own("head", uid)
        if after.incremental is None:
            message = (
                "Its `is_incremental()` code changed but was not compiled. "
                "Run `dbt clone` before the compile."
            )
        elif before.incremental == after.incremental and not (before.full and after.full):
            message = "Its `is_incremental()` code changed, and only a full refresh would show how."
        else:
            continue
        if not statements.jinja_diff(uid).has_same_filter:
            yield UNLIKE_FORMS.entry(uid, message, uid)


def changed_hooks(context: Context) -> Iterator[Entry]:
    comparison = context.comparison
    for uid in comparison.edits:
        old, new = comparison.base.nodes.get(uid), comparison.head.nodes.get(uid)
        if new and has_new_hook(old, new, comparison.running_hooks):
            message = f"{'A hook changed' if old else 'It has a hook'}, and hooks are not analysed."
            yield from HOOK.entries(uid, [uid], message)
        elif old and new and (lost := lost_setup(old, new)):
            message = f"It loses its {listed(lost)}, which its query may rely on."
            yield HOOK.entry(uid, f"{message} Hooks are not analysed.", uid)
    input_diff = comparison.input_diff
    macros = input_diff.changed_macros & comparison.base.macros.keys()
    for uid, node in comparison.head.nodes.items() if macros or input_diff.changed_vars else ():
        if uid in comparison.base.nodes and has_hooks(node) and (node.macros or node.hook_vars):
            inputs = input_diff.of_hooks(node)
            changed = inputs.macros & macros
            if changed and only_sets_row_access(comparison, node, changed):
                message = f"{context.name(uid)} gets other row access policies from its post-hook."
                yield from ROW_ACCESS_CHANGED.findings(node, changed, message)
            else:
                message = "A macro that its hook calls changed, and hooks are not analysed."
                yield from HOOK.entries(uid, changed, message)
            if names := sorted(inputs.vars & (input_diff.changed_vars or frozenset())):
                message = f"Its hook reads {listed(names)}, which changed. Hooks are not analysed."
                yield from HOOK.entries(uid, [uid], message)
    for forecast in context.forecasts.values():
        hooks = hook_code(forecast.new.raw_code) if forecast.table.removed else []
        words = re.findall(r"\w+", " ".join(str(t) for c in hooks for t in c.literals).lower())
        for cause, keys in by_cause(forecast, sorted(forecast.table.removed.keys() & {*words})):
            message = f"Its hook names {listed(keys)}, which it loses, and hooks are not analysed."
            yield from HOOK.entries(forecast.uid, [cause], message)


def changed_build_macros(context: Context) -> Iterator[Entry]:
    """dbt calls these macros itself, so no node lists them and no compiled SQL shows an edit."""
    comparison, effects = context.comparison, dict[str, str]()
    changed, head = comparison.input_diff.changed_macros, comparison.head
    overrides = _overrides_that_no_node_calls(context) if changed else ()
    for uid in sorted({*head.macros, *changed}) if changed else ():
        name = macro_name(uid)
        # An older baseline kept no strategy macros, so one that base lacks may not be new.
        is_strategy = _STRATEGY_MACRO.fullmatch(name) and uid in comparison.base.macros
        is_naming = name.rpartition("__")[2] in _NAMING_MACROS and uid in overrides
        is_naming |= name in _NAMING_MACROS
        if is_naming or name.startswith("materialization_") or is_strategy or uid in overrides:
            # A helper that only one side has comes with an edit to its caller.
            helpers = comparison.input_diff.of_macro(uid).macros & comparison.base.macros.keys()
            own = (helper for helper in helpers if helper.startswith(f"macro.{head.name}."))
            for each in changed.intersection((uid, *own)):
                effects.setdefault(each, "where" if is_naming else "how")
    for uid, effect in sorted(effects.items()):
        message = f"It changed, and it can alter {effect} models build."
        yield BUILD_MACRO.entry(uid, message, uid)


def _overrides_that_no_node_calls(context: Context) -> set[str]:
    """An edit to one that a node calls, such as `default__current_timestamp`, shows in its SQL."""
    base, head = context.comparison.base, context.comparison.head
    if base.overrides is None or head.overrides is None:
        return set()
    found = {*base.overrides, *head.overrides}
    for project in (base, head) if found else ():
        called = {uid for node in project.nodes.values() for uid in node.macros}
        found -= InputFinder(project.macros).through_macros(tuple(called)).macros
    return found


def unseen_inputs(context: Context) -> Iterator[Entry]:
    comparison = context.comparison
    head, input_diff = comparison.head, comparison.input_diff
    if head.stale_files:
        by_path = {n.path: u for u, n in head.nodes.items() if n.path.endswith((".sql", ".csv"))}
        for path in head.stale_files:
            message = "Its file changed after the compile. Run `dbt compile` again."
            yield STALE.entry(by_path.get(path, path), message)
    yield from _renamed_in_large_seeds(context)
    if input_diff.changed_vars is not None:
        return
    for uid, node in head.nodes.items():
        is_own_model = node.resource_type in ("model", "snapshot") and node.package == head.name
        is_reused = node.compiled_code is None and is_own_model and uid not in comparison.edits
        if is_reused and input_diff.inputs("head", uid).vars:
            message = (
                "It was not compiled and reads a var that may have changed. Pass `--project-dir` "
                "and `--base-project-dir`."
            )
            yield VARS_UNKNOWN.entry(uid, message)


def _renamed_in_large_seeds(context: Context) -> Iterator[Entry]:
    """dbt has no hash of a large seed, so `state:modified` would never reload it."""
    comparison = context.comparison
    for uid, new in comparison.head.nodes.items():
        old = comparison.base.nodes.get(uid) if new.seed else None
        if not (old and new.seed) or old.checksum or new.checksum:
            continue
        forecast = context.forecasts.get(uid)
        if forecast and (kept := forecast.diff.removed.keys() - forecast.table.removed.keys()):
            message = f"Its file no longer has {listed(sorted(kept))}, which its table still has."
            yield SEED_NOT_READ.entry(uid, message, uid)
        if old.seed or old.catalog:
            continue
        # With no old file and no catalog, only its readers show which columns it had.
        lost = set()
        for reader in comparison.base_graph.children(uid):
            uses = bound.uses if (bound := comparison.bound("base", reader)) else frozenset()
            # A bare name in a join may be the other table's.
            lost |= {k for u, k in uses if u == uid} - {k for u, k in uses if u != uid}
        if lost := lost - {name.lower() for name in new.seed.columns}:
            message = f"Production reads {listed(sorted(lost))} from it, which its file lacks."
            yield SEED_NOT_READ.entry(uid, message, uid)
