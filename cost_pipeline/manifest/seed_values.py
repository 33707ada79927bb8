"""What a seed's values are like, without keeping any."""

import hashlib
import itertools
import re
from collections.abc import Iterator

from cost_pipeline.manifest.project import SeedFile

_DAY = r"\d{4}-\d\d-\d\d"
_PATTERNS = {
    "empty": "",
    "whole": r"[-+]?\d+",
    "number": r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?",
    "boolean": "true|false",
    "date": _DAY,
    "timestamp": rf"{_DAY}(?:[ T]\d\d:[\d:.+Z-]+)?",
}
_FITS = {
    kind: re.compile(rf"(?:{pattern}|null)?", re.IGNORECASE).fullmatch
    for kind, pattern in _PATTERNS.items()
}
KINDS = (*_PATTERNS, "text")
_ROWS_AT_ONCE = 200


def summarize(header: list[str], rows: Iterator[list[str]]) -> SeedFile:
    hashes, fitting = [hashlib.sha256() for _ in header], [list(_FITS) for _ in header]
    count = content = 0
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        count += len(batch)
        lines = (hashlib.blake2b("\0".join(row).encode(), digest_size=8) for row in batch)
        content += sum(int.from_bytes(line.digest()) for line in lines)
        for column, kinds, values in zip(hashes, fitting, zip(*batch, strict=True), strict=True):
            column.update("\0".join(values).encode() + b"\0")
            distinct = {value.strip() for value in values} if kinds else ()
            kinds[:] = [kind for kind in kinds if all(map(_FITS[kind], distinct))]
    return SeedFile(
        columns=tuple(header),
        digests=tuple(column.hexdigest()[:16] for column in hashes),
        rows=count,
        kinds=tuple(kinds[0] if kinds else "text" for kinds in fitting),
        content=f"{content % 2**64:x}",
    )
