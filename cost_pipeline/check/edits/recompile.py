"""Work out what a model would compile to with another input, without running dbt.

The input is a var's new value, a parent's new columns, or the other value of `is_incremental()`.
The Jinja tags that depend on it are rendered twice, once with the input that dbt had and once with
the new one:

    Jinja              select * from t limit {{ var('n') }}
    dbt compiled       select * from t limit 10
    rendered, n = 10   10     this matches dbt's SQL, so our rendering can be trusted
    rendered, n = 20   20     so the result is: select * from t limit 20

If the first rendering does not match dbt's SQL, the methods return None.
"""

from collections.abc import Callable, Sequence

from jinja2.nodes import Macro
from msgspec.structs import replace

from cost_pipeline.check.edits.input_diff import InputDiff
from cost_pipeline.check.edits.jinja_diff import JinjaDiff
from cost_pipeline.manifest.jinja import ANY_VAR, Code, Reference, read
from cost_pipeline.manifest.macros import InputFinder, Inputs, macro_name
from cost_pipeline.manifest.project import Node, Project
from cost_pipeline.manifest.sandbox import OverLimitError, Request, render
from cost_pipeline.manifest.template import PLACEHOLDER, Names, OtherForm, Template
from cost_pipeline.manifest.variables import known_values, var_hash

Columns = dict[str, list[str]]
"""The names of each relation's columns."""

_KNOWN_TO_THE_SANDBOX = ("macro.dbt_utils.get_filtered_columns_in_relation",)
_MOST_OVER_LIMIT = 3


class Recompiler:
    def __init__(
        self, base: Project, head: Project, input_diff: InputDiff, names: Callable[[Node], Names]
    ) -> None:
        self._base, self._head, self._input_diff, self._names = base, head, input_diff, names
        self._finders = {id(side): InputFinder(side.macros) for side in (base, head)}
        # To keep secrets out, a baseline holds only hashes of macros and of most vars. Where head
        # has the same hash, head's value is used for base too.
        in_head, before, after = known_values(head), base.vars or {}, head.vars or {}
        same = {n: v for n, v in in_head.items() if var_hash(before.get(n)) == var_hash(after[n])}
        self._values = {id(base): same | known_values(base), id(head): in_head}
        self._over_limit = 0

    def with_new_vars(self, old: Node, new: Node, sql: str, *, is_incremental: bool) -> str | None:
        """Base's `sql` as it would compile with head's vars. It is needed because `state:modified`
        ignores vars, so Slim CI does not compile a model whose only change is a var."""
        changed = self._input_diff.vars_changed_for(new)
        for project in (self._base, self._head):
            if changed.intersection(project.vars or ()) - self._values[id(project)].keys():
                return None
        is_wanted = JinjaDiff(old, new, self._input_diff).may_read_changed_var
        request = self._request(old, is_wanted, lambda inputs: inputs.vars & {*changed, ANY_VAR})
        if request is None:
            return None
        before = replace(request, is_incremental=is_incremental)
        values, names = self._values[id(self._head)], frozenset(self._head.vars or ())
        after = replace(before, values=values, set_vars=names)
        return self._rewritten(old, sql, is_wanted, self._render(before), self._render(after))

    def other_form(self, node: Node, sql: str) -> OtherForm | None:
        """Like `Template.other_form`, for an `is_incremental()` that is not a plain `{% if %}`: one
        inside a macro, a variable or a longer condition."""
        is_wanted = JinjaDiff(node, node, self._input_diff).is_filter
        texts: dict[bool, list[str] | None] = {True: None, False: None}
        for form in (True, False):
            request = self._request(
                node, is_wanted, lambda inputs: "incremental" in inputs.traits, is_full=not form
            )
            if request and request.wanted:
                texts[form] = self._render(replace(request, is_incremental=form))
        known = {form: text for form, text in texts.items() if text is not None}
        # As in `Template.other_form`, the form with more literal text is tried first.
        lengths = {
            form: len("".join(PLACEHOLDER.sub("", "".join(t)).split())) for form, t in known.items()
        }
        for form in sorted(known, key=lambda form: -lengths[form]):
            if self._rewritten(node, sql, is_wanted, known[form], known[form]) is not None:
                other = self._rewritten(node, sql, is_wanted, known[form], texts[not form])
                return OtherForm(not form, other)
        if texts[True] is None and (full := texts[False]):
            # The incremental branch could not be rendered, perhaps because it runs a query. dbt's
            # SQL does not match the full-refresh form, so it must be the incremental one: let a
            # placeholder match whatever each tag wrote.
            anything = ["\0filter\0"] * len(full)
            if other := self._rewritten(node, sql, is_wanted, anything, full):
                return OtherForm(False, other)
        return None

    def with_columns(
        self,
        node: Node,
        sql: str,
        is_wanted: Callable[[Code], bool],
        seen: Sequence[Columns],
        columns: Columns,
        quote: str,
    ) -> str | None:
        """`sql` as it would compile if the parents had `columns`. We do not know which columns dbt
        got from the warehouse, so each candidate in `seen` is tried until one matches `sql`."""
        request = self._request(node, is_wanted, lambda inputs: "columns" in inputs.traits)
        if request is None:
            return None
        for is_incremental in (True, False) if node.is_incremental else (False,):
            request = replace(request, is_incremental=is_incremental, quote=quote)
            after, *others = (
                self._render(replace(request, columns=listed, writes_keys=True))
                for listed in (columns, *seen)
            )
            # Give up if two lists of columns render alike except inside a placeholder. dbt's SQL
            # would then match both, and we could not tell which one it used.
            texts = {"".join(each) for each in (after, *others) if each is not None}
            if len({PLACEHOLDER.sub("", text) for text in texts}) < len(texts):
                return None
            for listed in seen if after is not None else ():
                before = self._render(replace(request, columns=listed))
                if found := self._rewritten(node, sql, is_wanted, before, after):
                    return found
        return None

    def macro_output(self, node: Node, uid: str) -> str | None:
        """What a macro of head writes when a hook of `node` calls it. Its arguments are not known,
        so each is a placeholder. None if it may do more than write text."""
        inputs, own = self._input_diff.of_macro(uid), f"macro.{self._head.name}."
        reached = inputs.macros & self._head.macros.keys()
        macros = {u: self._head.macros[u].template or "" for u in reached if u.startswith(own)}
        if inputs.traits or uid not in macros:
            return None
        definitions = (piece.node for piece in read(macros[uid]).pieces)
        parameters = [p for each in definitions if isinstance(each, Macro) for p in each.args]
        arguments = ", ".join(f"argument_{number}" for number in range(len(parameters)))
        request = Request(
            jinja=f"{{{{ {macro_name(uid)}({arguments}) }}}}",
            wanted=(0,),
            macros="".join(macros.values()),
            essential=frozenset(map(macro_name, macros)),
            relations=self._relations(node, self._head),
            adapter=self._head.adapter,
            values=self._values[id(self._head)],
            set_vars=None,
        )
        texts = self._render(request)
        return texts[0] if texts else None

    def _rewritten(
        self,
        node: Node,
        sql: str,
        is_wanted: Callable[[Code], bool],
        before: list[str] | None,
        after: list[str] | None,
    ) -> str | None:
        if before is None or after is None:
            return None
        return Template.of(node.raw_code, self._names(node)).rewritten(
            sql, is_wanted, before, after
        )

    def _render(self, request: Request) -> list[str] | None:
        try:
            return render(request) if self._over_limit < _MOST_OVER_LIMIT else None
        except OverLimitError:
            self._over_limit += 1
            return None

    def _request(
        self,
        node: Node,
        is_wanted: Callable[[Code], bool],
        carries: Callable[[Inputs], object],
        *,
        is_full: bool = False,
    ) -> Request | None:
        """What the sandbox needs to render the wanted tags. `carries` tells whether a macro depends
        on the input that we vary. None if the text of such a macro is not known."""
        project = self._base if node is self._base.nodes.get(node.unique_id) else self._head
        code, finder = read(node.raw_code), self._finders[id(project)]
        wanted = {n: p for n, p in enumerate(code.pieces) if is_wanted(p) and not p.is_silent}
        texts: dict[str, str] = {}
        essential = set()
        callers = [(piece, node.macros) for piece in code.with_definitions([*wanted.values()])]
        for caller, macros in callers:
            called = {call.name for call in caller.calls}
            for uid in macros:
                name = macro_name(uid)
                if name not in caller.names or uid in _KNOWN_TO_THE_SANDBOX:
                    continue
                # The sandbox finds a macro by its bare name, and not as `package.name`.
                is_bare = not any(each.endswith(f".{name}") for each in called)
                text = self._text(project, uid, is_full) if is_bare else None
                if carries(finder.through_macros((uid,))):
                    if text is None or texts.get(name, text) != text:
                        return None
                    essential.add(name)
                if text and name not in texts:
                    texts[name] = text
                    callers.append((read(text), project.macros[uid].macros))
        return Request(
            jinja=node.raw_code,
            wanted=tuple(wanted),
            macros="".join(texts.values()),
            essential=frozenset(essential),
            relations=self._relations(node, project),
            adapter=project.adapter,
            values=self._values[id(project)],
            set_vars=None if project.vars is None else frozenset(project.vars),
        )

    def _text(self, project: Project, uid: str, is_full: bool) -> str | None:
        """With `is_full`, the text need only be right for a full refresh."""
        own, in_head = project.macros.get(uid), self._head.macros.get(uid)
        if own is None or own.template or in_head is None:
            return own.template if own else None
        is_same_in_full = own.on_full_refresh and own.on_full_refresh == in_head.on_full_refresh
        is_same = own.digest == in_head.digest or (is_full and is_same_in_full)
        return in_head.template if is_same else None

    def _relations(self, node: Node, project: Project) -> dict[str, str]:
        references = {"this": Reference("this")}
        for parent in filter(None, map(project.nodes.get, node.parents)):
            function, spellings = "ref", [(parent.name,), (parent.package, parent.name)]
            if parent.resource_type == "source":
                function, spellings = "source", [(parent.unique_id.split(".")[2], parent.name)]
            for names in spellings:
                call = f"{function}({', '.join(map(repr, names))})"
                references[call] = Reference(function, names)
        name_of = self._names(node)
        return {call: name for call, each in references.items() if (name := name_of(each))}
