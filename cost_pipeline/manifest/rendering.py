"""A model's SQL under other vars, for a Slim CI compile that left the model out.

The model's Jinja is rendered in a sandbox, with a mark for all that only dbt can write. The
result counts only if the old vars give the SQL that dbt compiled, which also fills in the marks.
"""

import copy
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from jinja2 import StrictUndefined
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment, safe_range

from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.template import Forms, Names, outputs_in

_MARK = re.compile("\0(\\w+)\0")
_MAX_STEPS = 100_000


class Vars(NamedTuple):
    values: Mapping[str, Any]
    names: Collection[str]
    """All that are set, whether or not their value is known."""


class _Unknown(StrictUndefined):
    """It can be called and written out. Testing it or computing with it is an error."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name) if name[0] == "_" else _Unknown(name=f"{self!r}.{name}")

    def __repr__(self) -> str:
        return str(self._undefined_name)

    def __str__(self) -> str:  # type: ignore[override]
        return f"\0h{digest(repr(self))}\0"


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call(self, context: Context, called: Any, /, *args: Any, **named: Any) -> Any:
        if isinstance(called, _Unknown):
            return _Unknown(name=f"{called!r}{args!r}{named!r}")
        return super().call(context, called, *args, **named)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        is_numeric = isinstance(left, int | float) and isinstance(right, int | float)
        if not is_numeric or (operator == "**" and abs(right) > 100):
            raise OverflowError
        return super().call_binop(context, operator, left, right)


def with_new_vars(raw: str, compiled: Forms, names: Names, old: Vars, new: Vars) -> Forms:
    """Each form of `compiled`, if it can be told what the new vars make of it."""

    def changed(sql: str | None, *, is_incremental: bool) -> str | None:
        before, after = (_render(raw, names, each, is_incremental) for each in (old, new))
        if not (sql and before and after):
            return None
        # A mark is told from its like by their order, so their number has to stay.
        marks = [Counter(_MARK.findall(text)) for text in (before, after)]
        if any(marks[0][mark] != number for mark, number in marks[1].items()):
            return None
        if not marks[0]:
            return after if "".join(before.split()) == "".join(sql.split()) else None
        outputs = outputs_in(_numbered(before, str), sql, lambda _: None, lambda _: True)
        is_whole = len(outputs) == marks[0].total()
        return _numbered(after, outputs.__getitem__) if is_whole else None

    full, incremental = compiled
    return Forms(changed(full, is_incremental=False), changed(incremental, is_incremental=True))


def _numbered(text: str, fill: Callable[[str], str]) -> str:
    seen: Counter[str] = Counter()

    def tag(mark: re.Match[str]) -> str:
        seen[mark[1]] += 1
        return fill(f"{{{{ {mark[1]}_{seen[mark[1]]} }}}}")

    return _MARK.sub(tag, text)


def _render(raw: str, names: Names, given: Vars, is_incremental: bool) -> str | None:
    values, steps = copy.deepcopy(given.values), Counter[str]()

    def var(name: str, default: Any = None) -> Any:
        is_hidden = name in given.names or default is None
        return values.get(name, _Unknown(name=f"var({name})") if is_hidden else default)

    def relation(function: str) -> Callable[..., Any]:
        def called(*args: Any, **named: Any) -> Any:
            code = f"{function}({', '.join(map(repr, args))})"
            return (None if named else names(code)) or _Unknown(name=f"{code}{named!r}")

        return called

    def counted_range(*bounds: int) -> range:
        steps["range"] += len(numbers := safe_range(*bounds))
        if steps.total() > _MAX_STEPS:
            raise OverflowError
        return numbers

    sandbox = _Sandbox(undefined=_Unknown, extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
    try:
        text = sandbox.from_string(raw).render(
            var=var,
            ref=relation("ref"),
            source=relation("source"),
            this=names("this") or _Unknown(name="this"),
            config=lambda *_, **__: "",
            is_incremental=lambda: is_incremental,
            execute=True,
            range=counted_range,
        )
    except Exception:
        return None
    return None if "\0" in _MARK.sub("", text) else text
