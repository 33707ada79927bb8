"""Results as JSON, with money as plain decimal strings."""

import msgspec

from cost_pipeline.money import decimal_string

_ENCODER = msgspec.json.Encoder(decimal_format=decimal_string)


def compact_json(result: object) -> bytes:
    return _ENCODER.encode(result)


def indented_json(result: object) -> str:
    return msgspec.json.format(compact_json(result), indent=2).decode()
