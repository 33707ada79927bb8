"""Render models' Jinja without dbt, in a process of its own.

Where only dbt could write the text, as for a package's macro, the result holds a `MARK` instead:
a hash of the call and its arguments. Jinja's sandbox limits what a template can reach, but not its
time or memory, and a pull request chooses the vars. The process limits both.
"""

import copy
import re
import subprocess
import sys
from typing import Any

import msgspec
from jinja2 import StrictUndefined, Template
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.jinja import EXTENSIONS

MARK = re.compile("\0(\\w+)\0")
_CPU_SECONDS, _MODELS_PER_EXTRA_SECOND = 2, 20
_MAX_BYTES = 1 << 30
_MAX_CHARACTERS = 1 << 20


class Vars(msgspec.Struct, frozen=True):
    values: dict[str, Any]
    names: frozenset[str]
    """All that are set, whether or not their value is known."""


class Model(msgspec.Struct, frozen=True):
    jinja: str
    relations: dict[str, str]
    """What `this` and each call of `ref` or `source` write."""


Rendered = list[list[str | None]]
"""For the full form and the incremental one, the text under each set of vars."""


def render(models: dict[str, Model], sides: list[Vars]) -> dict[str, Rendered]:
    """Leaves out a model that does not compile, and all of them if the time runs out."""
    # `-P` keeps the working directory, which may be the pull request's, off the import path.
    command = [sys.executable, "-P", "-m", __name__]
    request = msgspec.json.encode((models, sides))
    done = subprocess.run(command, input=request, capture_output=True, check=False)
    return {} if done.returncode else msgspec.json.decode(done.stdout, type=dict[str, Rendered])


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
    def call(self, context: Context, called: Any, /, *args: Any, **named: Any) -> Any:
        if isinstance(called, _Unknown):
            return _Unknown(name=f"{called!r}{args!r}{named!r}")
        return super().call(context, called, *args, **named)


def _text(template: Template, model: Model, given: Vars, is_incremental: bool) -> str | None:
    copies: dict[str, Any] = {}

    def var(name: str, default: Any = None) -> Any:
        if name in given.values:
            return copies.setdefault(name, copy.deepcopy(given.values[name]))
        return _Unknown(name=f"var({name})") if name in given.names or default is None else default

    def relation(function: str, *args: Any, **named: Any) -> Any:
        code = f"{function}({', '.join(map(repr, args))})"
        return (None if named else model.relations.get(code)) or _Unknown(name=f"{code}{named!r}")

    try:
        text = template.render(
            var=var,
            ref=lambda *args, **named: relation("ref", *args, **named),
            source=lambda *args, **named: relation("source", *args, **named),
            this=model.relations.get("this") or _Unknown(name="this"),
            config=lambda *_, **__: "",
            is_incremental=lambda: is_incremental,
            execute=True,
        )
    except Exception:
        return None
    return None if len(text) > _MAX_CHARACTERS or "\0" in MARK.sub("", text) else text


def _serve() -> None:
    import resource

    request = sys.stdin.buffer.read()
    models, sides = msgspec.json.decode(request, type=tuple[dict[str, Model], list[Vars]])
    seconds = _CPU_SECONDS + len(models) // _MODELS_PER_EXTRA_SECOND
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_BYTES, _MAX_BYTES))
    sandbox = _Sandbox(undefined=_Unknown, extensions=EXTENSIONS)
    found: dict[str, Rendered] = {}
    for uid, model in models.items():
        try:
            template = sandbox.from_string(model.jinja)
        except Exception:
            continue
        found[uid] = [[_text(template, model, s, form) for s in sides] for form in (False, True)]
    sys.stdout.buffer.write(msgspec.json.encode(found))


if __name__ == "__main__":
    _serve()
