"""For each Jinja tag of one node, tell what its output depends on, and whether the change edits
that.

Head is compiled later than base, often for another target. `{{ run_started_at }}` or `{% if
target.name != 'prod' %} limit 10 {% endif %}` then writes different SQL although nobody edited
anything. This module tells such tags from those that the change does affect.
"""

from collections.abc import Collection

from cost_pipeline.check.edits.input_diff import InputDiff
from cost_pipeline.manifest.jinja import ANY_VAR, COMPILE_TRAITS, Code, read
from cost_pipeline.manifest.macros import macro_name
from cost_pipeline.manifest.project import Node

# What a piece can depend on, besides the traits of `manifest.jinja`.
_EDITED, _CHANGED_VAR, _UNKNOWN_VAR = "edited", "changed var", "unknown var"


class JinjaDiff:
    def __init__(self, old: Node, new: Node, input_diff: InputDiff) -> None:
        self._before, self._after = read(old.raw_code).pieces, read(new.raw_code).pieces
        self._vars_unknown = input_diff.changed_vars is None
        self._changed_vars = input_diff.vars_changed_for(new)
        self._target_vars = input_diff.target_vars
        self._by_name: dict[str, frozenset[str]] = {}
        """What each macro and each Jinja variable depends on."""
        for uid in new.macros:
            inputs = input_diff.of_macro(uid)
            edited = {_EDITED} if inputs.macros & input_diff.changed_macros else set()
            self._by_name[macro_name(uid)] = inputs.traits | self._of_vars(inputs.vars) | edited
        # A variable depends on everything in the block that sets it. Two passes are made, because a
        # loop can set one variable from another that is set further down.
        for code in (*self._before, *self._after) * 2:
            for name in code.assigned:
                edited = set() if code in self._before and code in self._after else {_EDITED}
                self._by_name[name] = self._by_name.get(name, frozenset()) | self._of(code) | edited

    def follows_compile(self, code: Code, also: frozenset[str] = frozenset()) -> bool:
        """Whether the tag's output can differ between two compiles with no edit behind it.

        That is so if it reads the time, the target, the environment, a query's result or a name in
        `also`, and nothing that is edited. A tag that lists a table's columns never counts, because
        the change may alter those columns.
        """
        inputs = self._of(code)
        is_varying = bool(inputs & COMPILE_TRAITS or "query" in inputs or also & code.names)
        return is_varying and inputs.isdisjoint((_EDITED, "columns"))

    def may_read_changed_var(self, code: Code) -> bool:
        return not self._of(code).isdisjoint((_CHANGED_VAR, _UNKNOWN_VAR))

    def is_filter(self, code: Code) -> bool:
        """It depends on `is_incremental()`, directly or through a macro or a variable."""
        return "incremental" in self._of(code)

    def lists_columns(self, code: Code) -> bool:
        return "columns" in self._of(code)

    def runs_query(self, code: Code) -> bool:
        return "query" in self._of(code) and not self.lists_columns(code)

    @property
    def has_same_filter(self) -> bool:
        """The Jinja that `is_incremental()` decides is unedited, and so are its macros and vars."""
        before, after = (
            [code for code in side if self.is_filter(code) and not code.is_silent]
            for side in (self._before, self._after)
        )
        return before == after and not any(self._of(c) & {_EDITED, _CHANGED_VAR} for c in after)

    def _of(self, code: Code) -> frozenset[str]:
        """All that the tag depends on: its traits, and the three labels above."""
        named = (self._by_name.get(name, ()) for name in code.names)
        return self._of_vars(code.vars).union(code.traits, *named)

    def _of_vars(self, names: Collection[str]) -> frozenset[str]:
        found = {"target"} if self._target_vars.intersection(names) else set()
        if self._changed_vars and (ANY_VAR in names or self._changed_vars.intersection(names)):
            found.add(_CHANGED_VAR)
        if names and self._vars_unknown:
            found.add(_UNKNOWN_VAR)
        return frozenset(found)
