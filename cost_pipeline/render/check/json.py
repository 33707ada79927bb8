"""A check's result as the contract's JSON, and the schema of that JSON."""

from collections.abc import Mapping
from typing import Any

import msgspec

from cost_pipeline.check.report import Report
from cost_pipeline.render.formats.json import indented_json


def render_json(report: Report, extra: Mapping[str, Any] | None = None) -> str:
    return indented_json(msgspec.structs.asdict(report) | dict(extra or {})) + "\n"


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Report)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
