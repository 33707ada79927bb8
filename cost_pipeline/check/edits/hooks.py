"""SQL that a node runs besides its own query, and that dbt does not compile ahead of the run."""

from cost_pipeline.manifest.jinja import read
from cost_pipeline.manifest.project import Node

HOOKS = ("pre_hook", "post_hook", "sql_header")


def has_hooks(node: Node) -> bool:
    return not node.config.other.keys().isdisjoint(HOOKS)


def has_new_hook(old: Node | None, new: Node) -> bool:
    """The edited node runs hook SQL that it did not run before."""
    if new.resource_type == "operation":
        return True
    before = old.config.other if old else {}
    # A new model's hooks are the project's own, unless its file sets them.
    own = HOOKS if old else [hook for hook in HOOKS if hook in new.raw_code]
    return any(new.config.other.get(hook) not in (None, before.get(hook)) for hook in own)


def hook_text(node: Node) -> str:
    """The SQL of the hooks that the node's own file sets."""
    config = read(node.raw_code).config if has_hooks(node) else {}
    return " ".join(text for hook in HOOKS if hook in config for text in config[hook].strings)
