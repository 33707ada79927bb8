"""Cut an answer down to a few kilobytes, and say how to ask for the rest.

Lists are shortened, never fields. `left_out` then counts what is missing by path, as in
`{"findings": 12, "findings.0.skips": 40}`, and a call with that path as `part` gives it.
"""

import json
from typing import Any

from cost_pipeline.errors import InputError
from cost_pipeline.render.formats.json import compact_json

MOST_CHARACTERS = 5_000
_LIST_SIZES = (200, 50, 20, 12, 8, 5, 3, 2, 1)
_LONGEST_TEXT = 600
_MORE = "Call again with `part` set to a key of `left_out`, and `offset` to skip what you have."


def fitted(result: object, main: str = "", part: str | None = None, offset: int = 0) -> Any:
    """`main` is the list that matters most, which gets three times the room of the others."""
    document = json.loads(compact_json(result))
    if part is not None:
        document, main = _part(document, part, offset), "items"
    elif offset:
        raise InputError("`offset` needs a `part`.", "Name a key of the answer's `left_out`.")
    for size in _LIST_SIZES:
        cutter = _Cutter(main, size, part, offset)
        answer = cutter.cut(document, "")
        if cutter.left_out:
            answer |= {"left_out": cutter.left_out, "more": _MORE}
        if len(compact_json(answer)) <= MOST_CHARACTERS:
            break
    return answer


def _part(document: Any, part: str, offset: int) -> dict[str, Any]:
    value = document
    try:
        for step in part.split("."):
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, TypeError, ValueError):
        fix = f"Name a key of `left_out`, or one of {', '.join(document)}."
        raise InputError(f"The answer has no part `{part}`.", fix) from None
    if isinstance(value, list):
        return {"part": part, "offset": offset, "total": len(value), "items": value[offset:]}
    return {"part": part, "items": value}


class _Cutter:
    def __init__(self, main: str, size: int, part: str | None, offset: int) -> None:
        self._main, self._size, self._part, self._offset = main, size, part, offset
        self.left_out: dict[str, int] = {}

    def cut(self, value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {
                key: self.cut(inner, f"{path}.{key}".lstrip(".")) for key, inner in value.items()
            }
        if isinstance(value, list):
            # A short list of names, such as a finding's columns, takes less room than its count.
            is_flat = not any(isinstance(item, dict | list) for item in value[:1])
            size = self._size if path == self._main else max(self._size // 3, 4 if is_flat else 1)
            if len(value) > size:
                self.left_out[self._in_whole(path)] = len(value) - size
            return [self.cut(item, f"{path}.{n}") for n, item in enumerate(value[:size])]
        if isinstance(value, str) and len(value) > _LONGEST_TEXT and path != self._main:
            # Half of a command could be run by mistake.
            self.left_out[self._in_whole(path)] = 1
            return None
        return value

    def _in_whole(self, path: str) -> str:
        """The path in the whole answer, of which this may be one part."""
        if self._part is None:
            return path
        steps = path.split(".")[1:]
        if steps and steps[0].isdigit():
            steps[0] = str(int(steps[0]) + self._offset)
        return ".".join([self._part, *steps])
