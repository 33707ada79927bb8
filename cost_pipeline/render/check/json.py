"""A check's result as the contract's JSON, and the schema of that JSON."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec

from cost_pipeline.check.report import Report
from cost_pipeline.money import decimal_string


def render_json(report: Report, extra: Mapping[str, Any] | None = None) -> str:
    document = msgspec.structs.asdict(report) | dict(extra or {})
    # msgspec would write a Decimal with an exponent, so the money goes through our own spelling.
    document["cost"] = _plain(msgspec.to_builtins(report.cost, builtin_types=[Decimal]))
    return msgspec.json.format(msgspec.json.encode(document), indent=2).decode() + "\n"


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Report)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return decimal_string(value) if isinstance(value, Decimal) else value
