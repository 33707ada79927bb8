"""Read a JSON file that we wrote, and that a user hands back."""

from typing import TypeVar

import msgspec

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.artifacts import decode_json

T = TypeVar("T")


def decode_versioned(
    content: bytes, kind: type[T], newest: tuple[str, int], origin: str, *, what: str, fix: str
) -> T:
    """`newest` is the field that holds the format's version, and the last version that we know."""
    field, known = newest
    try:
        stamp = decode_json(content, msgspec.defstruct("Versioned", [(field, int)]))
        if getattr(stamp, field) > known:
            raise InputError(f"{origin} is from a newer release.", "Upgrade cost-pipeline.")
        return decode_json(content, kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{origin} is not {what}: {error}.", fix) from None
