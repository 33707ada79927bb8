"""Results as JSON, with money as plain decimal strings."""

import msgspec

from cost_pipeline.money import decimal_string

_ENCODER = msgspec.json.Encoder(decimal_format=decimal_string)


def insight_json(result: object, *, indent: int | None = None) -> bytes:
    encoded = _ENCODER.encode(result)
    return encoded if indent is None else msgspec.json.format(encoded, indent=indent)
