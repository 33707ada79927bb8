"""Line a model's Jinja up with its compiled SQL, to tell what it compiles to in another state.

An incremental model has two forms and a manifest holds only one. The literal text of the
template shows which, and where the other's text would go.
"""

import bisect
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cost_pipeline.manifest.jinja import TAG

_INCREMENTAL_IF = re.compile(
    r"if\s*+\(?\s*+(not\s+)?(dbt\.)?is_incremental\s*+\(\s*+\)\s*+\)?\s*+:?"
)
_VAR = re.compile(r"""var\(\s*["']([^"']+)["']\s*(,[^()]*)?\)""")
_OPENERS = frozenset({"if", "for", "call", "macro", "filter", "raw", "with", "block"})


Names = Callable[[str], str | None]
"""Gives the relation that `this`, a `ref` or a `source` call compiles to."""


class Forms(NamedTuple):
    """A node's SQL on a full refresh and on a normal run; None where it is not known."""

    full: str | None
    incremental: str | None


class _Hole(NamedTuple):
    """Jinja whose output is not known."""

    code: str
    """What stands between `{{ }}`, or all of a block."""

    @property
    def source(self) -> str:
        return " ".join((self.code if self.code[:2] == "{%" else f"{{{{ {self.code} }}}}").split())


class _Branches(NamedTuple):
    incremental: "list[_Piece]"
    full: "list[_Piece]"


class _Swap(NamedTuple):
    """Text that is in the compiled SQL, and what to put in its place."""

    found: "Sequence[_Piece]"
    replacement: str | None


_Piece = str | _Hole | _Branches | _Swap


class _TooDynamicError(Exception):
    pass


def both_forms(raw: str, compiled: str, names: Names, values: Mapping[str, str]) -> Forms | None:
    """None if it cannot be told which form `compiled` is. `values` are those of vars."""
    try:
        pieces = _parse(raw, names)
    except _TooDynamicError:
        return None
    if not any(isinstance(piece, _Branches) for piece in pieces):
        return None

    def swapped(found: int) -> list[_Piece]:
        return [
            _Swap(p[found], _literal(p[1 - found], values)) if type(p) is _Branches else p
            for p in pieces
        ]

    as_incremental, as_full = swapped(0), swapped(1)
    fits = [(_spans(p, compiled), p) for p in (as_incremental, as_full)]
    # Where both fit, a hole has swallowed the longer text.
    fits.sort(key=lambda fit: -len("".join(_flatten(fit[1], "").split())))
    for spans, chosen in fits:
        if spans is not None:
            other = _replaced(compiled, chosen, spans)
            return Forms(other, compiled) if chosen is as_incremental else Forms(compiled, other)
    return None


def with_new_output(
    raw: str, compiled: str, names: Names, outputs: Mapping[str, str], calls: int
) -> str | None:
    """`compiled` with another output for some `{{ }}` expressions. None unless all are found."""

    def swap(hole: _Hole) -> _Piece:
        return _Swap([hole], outputs[hole.code]) if hole.code in outputs else hole

    return _rewritten(raw, compiled, names, swap, calls)


def outputs_in(
    raw: str, compiled: str, names: Names, is_wanted: Callable[[str], bool]
) -> dict[str, str]:
    """What some tags and blocks compiled to, by their Jinja. Empty if that cannot be told."""

    def swap(hole: _Hole) -> _Piece:
        return _Swap([hole], hole.source) if is_wanted(hole.source) else hole

    for pieces, spans in _alignments(raw, compiled, names, swap, as_blocks=True):
        sources = (str(piece.replacement) for piece in pieces if isinstance(piece, _Swap))
        return {s: compiled[at] for s, at in zip(sources, _slices(compiled, spans), strict=True)}
    return {}


def with_outputs(raw: str, compiled: str, names: Names, outputs: Mapping[str, str]) -> str | None:
    """`compiled` with what `outputs_in` found in another compile. None if that has no place."""

    def swap(hole: _Hole) -> _Piece:
        return _Swap([hole], outputs[hole.source]) if hole.source in outputs else hole

    for pieces, spans in _alignments(raw, compiled, names, swap, as_blocks=True):
        return _replaced(compiled, pieces, spans)
    return None


def expressions_in(raw: str) -> list[str]:
    return [_code(token) for token in TAG.findall(raw) if token.startswith("{{")]


def holes_in(raw: str) -> list[str]:
    """The Jinja of each expression, and of each outermost block from `{% if %}` to its end."""
    return [p.source for p in _parse(raw, lambda _: None, as_blocks=True) if isinstance(p, _Hole)]


def is_incremental_only(block: str) -> bool:
    """The block does nothing on a full refresh, as with `{% if is_incremental() and ... %}`."""
    opening, *others = [_code(tag) for tag in statements_in(block)] or [""]
    is_guard = "is_incremental" in opening and not re.search(r"\b(not|or|false)\b", opening, re.I)
    return is_guard and not any(code.startswith(("else", "elif", "set", "do")) for code in others)


def statements_in(raw: str) -> list[str]:
    return [" ".join(token.split()) for token in TAG.findall(raw) if token.startswith("{%")]


def _rewritten(
    raw: str, compiled: str, names: Names, swap: Callable[[_Hole], _Piece], swaps: int
) -> str | None:
    for pieces, spans in _alignments(raw, compiled, names, swap):
        if len(spans) == swaps:
            return _replaced(compiled, pieces, spans)
    return None


def _alignments(
    raw: str,
    compiled: str,
    names: Names,
    swap: Callable[[_Hole], _Piece],
    *,
    as_blocks: bool = False,
) -> Iterator[tuple[list[_Piece], list[tuple[int, int]]]]:
    """Each form of the template that fits `compiled`."""
    try:
        parsed = _parse(raw, names, as_blocks=as_blocks)
    except _TooDynamicError:
        return
    for form in (0, 1):
        chosen = (p for q in parsed for p in (q[form] if type(q) is _Branches else [q]))
        pieces = [swap(piece) if isinstance(piece, _Hole) else piece for piece in chosen]
        if (spans := _spans(pieces, compiled)) is not None:
            yield pieces, spans


def _code(tag: str) -> str:
    return tag[2:-2].strip("-+").strip()


def _parse(raw: str, names: Names, *, as_blocks: bool = False) -> list[_Piece]:
    """With `as_blocks`, a branch on `is_incremental()` is a hole like any other block."""
    top: list[_Piece] = []
    block: list[str] = []
    into, branches, depth = top, None, 0
    for position, token in enumerate(TAG.split(raw)):
        is_tag = position % 2 == 1
        code = _code(token) if is_tag else ""
        word = re.split(r"\W", code, maxsplit=1)[0] if token.startswith("{%") else ""
        condition = _INCREMENTAL_IF.fullmatch(code) if word == "if" and not as_blocks else None
        is_branching = "is_incremental" in code and token[1] != "#" and not as_blocks
        if is_branching and (depth or branches or not condition):
            raise _TooDynamicError
        opens = word in _OPENERS or (word == "set" and "=" not in code)
        if condition:
            top.append(branches := _Branches([], []))
            into = branches.full if condition[1] else branches.incremental
        elif depth or opens:
            block.append(token)
            depth += opens - word.startswith("end")
            if not depth:
                into += [] if word == "endset" else [_Hole("".join(block))]
                block.clear()
        elif branches and word == "else":
            into = branches.full if into is branches.incremental else branches.incremental
        elif branches and word == "endif":
            into, branches = top, None
        elif branches and word == "elif":
            raise _TooDynamicError
        elif not is_tag:
            into.append(token)
        elif token.startswith("{{") and not re.match(r"config\s*\(", code):
            into.append(names(code) or _Hole(code))
    return top


def _literal(pieces: Iterable[_Piece], values: Mapping[str, str]) -> str | None:
    def filled(piece: _Piece) -> _Piece:
        written = _VAR.fullmatch(piece.code) if isinstance(piece, _Hole) else None
        return values.get(written[1], piece) if written else piece

    text = _flatten(map(filled, pieces), "\0")
    return None if "\0" in text else text


def _flatten(pieces: Iterable[_Piece], hole: str, mark: str = "") -> str:
    return "".join(
        piece
        if isinstance(piece, str)
        else f"{mark}{_flatten(piece.found, hole)}{mark}"
        if isinstance(piece, _Swap)
        else hole
        for piece in pieces
    )


def _spans(pieces: list[_Piece], compiled: str) -> list[tuple[int, int]] | None:
    """Where each swap lies, counted in characters other than white space."""
    text = "".join(compiled.split())
    runs = "".join(_flatten(pieces, "\0", "\1").split()).split("\0")
    marks, position = [], 0
    for index, run in enumerate(runs):
        literal, is_last = run.replace("\1", ""), index == len(runs) - 1
        start = len(text) - len(literal) if is_last else text.find(literal, position)
        is_adrift = run and not literal and index > 0 and not is_last
        if start < position or not text.startswith(literal, start) or (start and not index):
            return None
        if is_adrift:
            return None
        for part in run.split("\1")[:-1]:
            start += len(part)
            marks.append(start)
        position = start + len(run.rpartition("\1")[2])
    return list(zip(marks[::2], marks[1::2], strict=True))


def _slices(compiled: str, spans: list[tuple[int, int]]) -> list[slice]:
    words = [word.span() for word in re.finditer(r"\S+", compiled)]
    counted = list(itertools.accumulate((end - start for start, end in words), initial=0))

    def place(count: int) -> int:
        word = bisect.bisect_right(counted, count) - 1
        return words[word][0] + count - counted[word] if word < len(words) else len(compiled)

    return [slice(place(a), place(a) if a == b else place(b - 1) + 1) for a, b in spans]


def _replaced(compiled: str, pieces: list[_Piece], spans: list[tuple[int, int]]) -> str | None:
    result = compiled
    swaps = [piece for piece in pieces if isinstance(piece, _Swap)]
    for swap, at in reversed(list(zip(swaps, _slices(compiled, spans), strict=True))):
        if swap.replacement is None:
            return None
        gap = "\n" * (at.start == at.stop)
        result = f"{result[: at.start]}{gap}{swap.replacement}{gap}{result[at.stop :]}"
    return result
