"""Render some of a model's Jinja tags without dbt, in a separate process.

We know only part of dbt's context. A call that we cannot evaluate, such as `{{ run_query(...) }}`,
renders as a `PLACEHOLDER`: a hash of the call and its arguments. `Template.rewritten` later finds
the text that dbt wrote in its place.

A pull request chooses the template. Jinja's sandbox limits what it can reach, but not its time or
memory, which is why it runs in a process with limits on both.
"""

import atexit
import contextlib
import copy
import functools
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, NoReturn

import msgspec
from jinja2 import StrictUndefined, Template, Undefined, nodes
from jinja2.runtime import Context, Macro
from jinja2.sandbox import SandboxedEnvironment

from cost_pipeline.manifest.digest import digest
from cost_pipeline.manifest.jinja import EXTENSIONS, read
from cost_pipeline.manifest.template import PLACEHOLDER

_CPU_SECONDS = 2
_MAX_BYTES = 1 << 30
_MAX_CHARACTERS = 1 << 20
_SEPARATOR = "\1"


class Request(msgspec.Struct, frozen=True, kw_only=True):
    jinja: str
    wanted: tuple[int, ...]
    """Which of its `pieces` to render."""
    macros: str
    """The definitions of the macros that they call."""
    essential: frozenset[str]
    """The macros that must render. Any other that fails renders as a placeholder."""
    relations: dict[str, str]
    """What `this` and each call of `ref` or `source` write."""
    adapter: str
    values: dict[str, Any]
    set_vars: frozenset[str] | None
    """All vars that are set, whether or not their value is known. None if any may be."""
    is_incremental: bool = False
    columns: dict[str, list[str]] = {}
    """What the warehouse says that each relation has."""
    quote: str = '"'
    writes_keys: bool = False
    """Render `generate_surrogate_key` as SQL that reads the same columns as dbt's would, instead of
    as a placeholder."""


class OverLimitError(Exception):
    """The template took too much time or memory."""


def render(request: Request) -> list[str] | None:
    """The text of each wanted piece. None if one tests or loops over what only dbt knows."""
    return _worker(os.getpid()).render(request)


class _Worker:
    """Starting a process takes as long as fifty renderings, so one serves them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def render(self, request: Request) -> list[str] | None:
        with self._lock:
            # `-P` keeps the working directory, which may be the pull request's, off the path.
            command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
            process = self._process = self._process or subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
            assert process.stdin
            assert process.stdout
            try:
                process.stdin.write(msgspec.json.encode(request) + b"\n")
                process.stdin.flush()
                return msgspec.json.decode(process.stdout.readline(), type=list[str] | None)
            except (OSError, msgspec.DecodeError):
                self._stop()
                raise OverLimitError from None

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            with contextlib.suppress(OSError), process:
                process.kill()


@functools.cache
def _worker(pid: int) -> _Worker:
    """By process id, so that a forked process does not share its parent's pipes."""
    return _Worker()


class _Unknown(StrictUndefined):
    """A value that only dbt knows. Calling or indexing it gives another, and writing it out gives a
    placeholder. Testing it or computing with it fails the rendering."""

    __slots__ = ()

    def __new__(cls, hint: str | None = None, *_: Any, **__: Any) -> Any:
        # An argument that a macro's caller leaves out is known: in dbt it is false and empty.
        is_left_out = hint and hint.startswith("parameter ") and hint.endswith("was not provided")
        return Undefined(hint) if is_left_out else super().__new__(cls)

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name) if name[0] == "_" else _Unknown(name=f"{self!r}.{name}")

    def __getitem__(self, key: Any) -> Any:
        return _Unknown(name=f"{self!r}[{key!r}]")

    def __repr__(self) -> str:
        return str(self._undefined_name)

    def __str__(self) -> str:  # type: ignore[override]
        return f"\0h{digest(repr(self))}\0"


class _ReturnError(Exception):
    """How dbt's `return(value)` leaves a macro."""


class _Sandbox(SandboxedEnvironment):
    def call(self, context: Context, called: Any, /, *args: Any, **named: Any) -> Any:
        if isinstance(called, _Unknown):
            return _Unknown(name=f"{called!r}{args!r}{named!r}")
        try:
            return super().call(context, called, *args, **named)
        except _ReturnError as returned:
            if isinstance(called, Macro):
                return returned.args[0]
            raise
        except Exception:
            if not isinstance(called, Macro) or called.name in context["_essential"]:
                raise
            return _Unknown(name=f"{called.name}{args!r}{named!r}")


@functools.lru_cache(maxsize=8)
def _template(macros: str, jinja: str, wanted: tuple[int, ...]) -> Template:
    """The wanted pieces between separators, and the statements that set their variables."""
    code, separator = read(jinja), nodes.Output([nodes.TemplateData(_SEPARATOR)])
    needed = code.with_definitions([code.pieces[number] for number in wanted])
    body: list[nodes.Node] = [piece.node for piece in read(macros).pieces]
    for number, piece in enumerate(code.pieces):
        node = nodes.Output([piece.node]) if isinstance(piece.node, nodes.Expr) else piece.node
        body += [separator, node, separator] if number in wanted else [node] * (piece in needed)
    sandbox = _Sandbox(undefined=_Unknown, extensions=EXTENSIONS, optimized=False)
    tree = nodes.Template(body)
    tree.set_lineno(1).set_environment(sandbox)
    return sandbox.from_string(tree)


def _dbt_context(request: Request) -> dict[str, Any]:
    values = copy.deepcopy(request.values)

    def var(name: str, default: Any = None) -> Any:
        is_unset = request.set_vars is not None and name not in request.set_vars
        unknown = _Unknown(name=f"var({name})")
        return values.get(name, default if is_unset and default is not None else unknown)

    def relation(function: str, *args: Any, **named: Any) -> Any:
        code = f"{function}({', '.join(map(repr, args))})"
        return (None if named else request.relations.get(code)) or _Unknown(name=f"{code}{named!r}")

    def quote(name: str) -> str:
        return f"{request.quote}{name}{request.quote}"

    def get_columns(relation: str) -> list[dict[str, str]]:
        return [{"name": n, "column": n, "quoted": quote(n)} for n in request.columns[relation]]

    def get_filtered_columns(*args: Any, **named: Any) -> list[str]:
        given = dict(zip(("from", "except"), args, strict=False)) | named
        left_out: Sequence[str] = [name.lower() for name in given.get("except", ())]
        return [name for name in request.columns[given["from"]] if name.lower() not in left_out]

    def surrogate_key(field_list: list[str]) -> str:
        values = ", '-', ".join(f"cast({field} as text)" for field in field_list)
        return f"cast(md5(concat({values})) as text)"

    def leave(value: Any) -> NoReturn:
        raise _ReturnError(value)

    return {
        "var": var,
        "ref": lambda *args, **named: relation("ref", *args, **named),
        "source": lambda *args, **named: relation("source", *args, **named),
        "this": request.relations.get("this") or _Unknown(name="this"),
        "target": {"type": request.adapter},
        "adapter": {"get_columns_in_relation": get_columns, "quote": quote},
        "dbt_utils": {"get_filtered_columns_in_relation": get_filtered_columns}
        | ({"generate_surrogate_key": surrogate_key} if request.writes_keys else {}),
        "is_incremental": lambda: request.is_incremental,
        "dbt": {"is_incremental": lambda: request.is_incremental},
        "execute": True,
        "return": leave,
        "log": lambda *_, **__: "",
        "_essential": request.essential,
    }


def _rendered(request: Request) -> list[str] | None:
    try:
        template = _template(request.macros, request.jinja, request.wanted)
        text = template.render(_dbt_context(request))
    except Exception:
        return None
    texts = text.split(_SEPARATOR)[1::2]
    is_garbled = len(texts) != len(request.wanted) or "\0" in PLACEHOLDER.sub("", text)
    return None if len(text) > _MAX_CHARACTERS or is_garbled else texts


def _serve() -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_BYTES, _MAX_BYTES))
    _, most = resource.getrlimit(resource.RLIMIT_CPU)
    for line in sys.stdin.buffer:
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + _CPU_SECONDS, most))
        texts = _rendered(msgspec.json.decode(line, type=Request))
        sys.stdout.buffer.write(msgspec.json.encode(texts) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
