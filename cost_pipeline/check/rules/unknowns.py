"""What the change can reach and the check cannot judge. None of it is ever passed as safe."""

import re
from collections.abc import Iterator

from cost_pipeline.check.edits.hooks import has_hooks, has_new_hook, hook_text
from cost_pipeline.check.rules.context import Context, by_cause
from cost_pipeline.check.rules.reasons import (
    BUILD_MACRO,
    HOOK,
    OTHER_TARGET,
    STALE,
    UNLIKE_FORMS,
    UPSTREAM_NOT_CHECKED,
    VARS_UNKNOWN,
)
from cost_pipeline.check.rules.rule import Entry, listed
from cost_pipeline.manifest.graph import reachable
from cost_pipeline.manifest.jinja import traits_in


def unanalysed_nodes(context: Context) -> Iterator[Entry]:
    nodes, graph = context.comparison.head.nodes, context.comparison.graph
    in_doubt = {uid: run for uid, run in context.forecasts.items() if run.sql.doubt}
    said: set[tuple[str, str]] = set()

    def checked_children(uid: str) -> Iterator[str]:
        """A node that is itself in doubt speaks for those below it."""
        return (child for child in graph.children(uid) if child not in in_doubt)

    for run in in_doubt.values():
        assert run.sql.doubt
        yield from run.sql.doubt.reason.entries(run.uid, run.own_cause, run.sql.doubt.message)
        message = f"It depends on {context.name(run.uid)}, which was not checked."
        for uid in sorted(reachable([run.uid], checked_children)) if run.old else ():
            causes = {cause for cause in run.own_cause if (uid, cause) not in said}
            if nodes[uid].resource_type in ("model", "snapshot"):
                said.update((uid, cause) for cause in causes)
                yield from UPSTREAM_NOT_CHECKED.entries(uid, causes, message)


def branches_for_other_targets(context: Context) -> Iterator[Entry]:
    """CI's compile does not show what `{% if target.name == 'prod' %}` holds."""
    comparison, sources = context.comparison, context.comparison.sources
    head = comparison.head
    macros = {
        uid
        for uid in sources.changed_macros & head.macros.keys() & comparison.base.macros.keys()
        if uid.startswith(f"macro.{head.name}.") and "target" in head.macros[uid].traits
    }
    for uid, new in head.nodes.items():
        old = comparison.base.nodes.get(uid)
        if not (old and new.resource_type in ("model", "snapshot")):
            continue
        is_edited = (
            old.raw_code != new.raw_code
            and "target" in traits_in(old.raw_code) | traits_in(new.raw_code)
            and not comparison.statements.jinja_diff(uid).has_same_target_branches
        )
        if is_edited or (macros and macros & sources.inputs("head", uid).macros):
            if not comparison.naming.same_target:
                message = "Code that depends on `target` changed. Compile with production's target."
                yield from OTHER_TARGET.entries(uid, [uid], message)


def unseen_filters(context: Context) -> Iterator[Entry]:
    """In an empty schema, a model compiles without what `is_incremental()` guards."""
    comparison = context.comparison
    for uid, new in comparison.head.nodes.items():
        old = comparison.base.nodes.get(uid)
        if not (old and new.is_incremental and new.compiled_code):
            continue
        if comparison.sources.reasons(old, new):
            if comparison.statements.own("head", uid).incremental is None:
                if not comparison.statements.jinja_diff(uid).has_same_filter:
                    message = (
                        "Its `is_incremental()` code changed but was not compiled. "
                        "Run `dbt clone` before the compile."
                    )
                    yield from UNLIKE_FORMS.entries(uid, [uid], message)


def changed_hooks(context: Context) -> Iterator[Entry]:
    comparison = context.comparison
    for uid in comparison.edits:
        old, new = comparison.base.nodes.get(uid), comparison.head.nodes.get(uid)
        if new and (old or new.resource_type == "operation") and has_new_hook(old, new):
            yield from HOOK.entries(uid, [uid], "A hook changed, and hooks are not analysed.")
    for uid, node in comparison.head.nodes.items() if comparison.sources.changed_macros else ():
        if uid in comparison.base.nodes and has_hooks(node):
            macros = comparison.sources.changed_outside_the_query(node)
            message = "A macro that its hook calls changed, and hooks are not analysed."
            yield from HOOK.entries(uid, macros & comparison.base.macros.keys(), message)
    for run in context.forecasts.values():
        words = re.findall(r"\w+", hook_text(run.new).lower()) if run.table.removed else []
        for cause, keys in by_cause(run, sorted(run.table.removed.keys() & {*words})):
            message = f"Its hook names {listed(keys)}, which it loses, and hooks are not analysed."
            yield from HOOK.entries(run.uid, [cause], message)
    for uid in sorted(comparison.sources.changed_macros):
        name = uid.rpartition(".")[2]
        is_naming = name in (
            "generate_schema_name",
            "generate_alias_name",
            "generate_database_name",
        )
        if is_naming or name.startswith("materialization_"):
            message = (
                f"It changed, and it can alter {'where' if is_naming else 'how'} models build."
            )
            yield from BUILD_MACRO.entries(uid, [uid], message)


def unseen_inputs(context: Context) -> Iterator[Entry]:
    comparison = context.comparison
    head, sources = comparison.head, comparison.sources
    if head.stale_files:
        by_path = {n.path: u for u, n in head.nodes.items() if n.path.endswith((".sql", ".csv"))}
        for path in head.stale_files:
            message = "Its file changed after the compile. Run `dbt compile` again."
            yield STALE.entry(by_path.get(path, path), message)
    if sources.changed_vars is not None:
        return
    for uid, node in head.nodes.items():
        is_own_model = node.resource_type == "model" and node.package == head.name
        is_reused = node.compiled_code is None and is_own_model and uid not in comparison.edits
        if is_reused and sources.inputs("head", uid).vars:
            message = (
                "It was not compiled and reads a var that may have changed. Pass `--project-dir` "
                "and `--base-project-dir`."
            )
            yield VARS_UNKNOWN.entry(uid, message)
