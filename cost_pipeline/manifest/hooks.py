"""SQL that a node runs besides its own query, and that dbt does not compile ahead of the run."""

from cost_pipeline.manifest.jinja import Code, read
from cost_pipeline.manifest.project import Node

HOOKS = ("pre_hook", "post_hook", "sql_header")


def has_hooks(node: Node) -> bool:
    return node.resource_type == "operation" or not node.config.other.keys().isdisjoint(HOOKS)


def has_new_hook(old: Node | None, new: Node, running: frozenset[str] = frozenset()) -> bool:
    """The edited node runs hook SQL that it did not run before.

    `running` are the hashes of the hooks that production runs. A new model that only inherits one
    of those, as from its folder in `dbt_project.yml`, brings no new SQL.
    """
    if new.resource_type == "operation":
        return True
    hashes = {hook: new.config.other[hook] for hook in HOOKS if hook in new.config.other}
    if old:
        return any(old.config.other.get(hook) != hashed for hook, hashed in hashes.items())
    return bool(hashes and (hook_code(new.raw_code) or not running.issuperset(hashes.values())))


def lost_setup(old: Node, new: Node) -> list[str]:
    """The removed hooks that ran before the query. One may have declared a function that the
    query calls, or deleted the rows that it inserts again."""
    before, after = old.config.other, new.config.other
    return [hook for hook in ("pre_hook", "sql_header") if hook in before and hook not in after]


def hook_code(jinja: str) -> list[Code]:
    """The Jinja that gives a model's own hooks their text, with the variables that it uses."""
    if "hook" not in jinja and "sql_header" not in jinja:
        return []
    code = read(jinja)
    settings = ((key, value) for call in code.calls for key, value in call.settings.items())
    found = [value for key, value in settings if key in HOOKS]
    found += [piece for piece in code.pieces if "set_sql_header" in piece.names]
    # With `config(**settings)`, a hook can be anywhere in a variable.
    found += [p for p in code.pieces if p.call and p.call.name == "config" and p.call.is_computed]
    return code.with_definitions(found)
