"""Holds the GitHub stand-in's traffic against GitHub's own description of its API.

The description is the npm package @octokit/openapi, under `.cache/`; without it nothing is checked.
Requests must match in full. A reply may leave fields out, but may not invent or mistype one.
"""

import functools
import json
import re
from pathlib import Path

import jsonschema

FILE = (
    Path(__file__).parents[2] / ".cache/node_modules/@octokit/openapi/generated/api.github.com.json"
)


def validate(request, path, reply):
    if not FILE.exists():
        return
    operation = _operation(request.method.lower(), path)
    parameters = {each["name"]: each for each in map(_follow, operation.get("parameters", ()))}
    for name, value in request.query.items():
        assert name in parameters, f"{path} has no parameter {name}"
        assert value in _follow(parameters[name]["schema"]).get("enum", [value])
    if request.body:
        _check(request.json, operation["requestBody"], partial=False)
    if 200 <= reply.status < 304:
        described = _follow(operation["responses"][str(reply.status)])
        if "content" in described:
            _check(reply.body, described, partial=True)


@functools.cache
def _description():
    return json.loads(FILE.read_bytes())


@functools.cache
def _patterns():
    fewest_variables_first = sorted(_description()["paths"].items(), key=lambda p: p[0].count("{"))
    return [(re.compile(re.sub(r"\{.*?\}", "[^/]+", t)), ops) for t, ops in fewest_variables_first]


def _operation(method, path):
    found = [ops[method] for regex, ops in _patterns() if method in ops and regex.fullmatch(path)]
    assert found, f"GitHub has no {method} {path}"
    return found[0]


def _follow(part):
    if "$ref" not in part:
        return part
    _, section, kind, name = part["$ref"].split("/")
    return _description()[section][kind][name]


def _check(value, described, partial):
    schema = described["content"]["application/json"]["schema"]
    jsonschema.Draft4Validator(_plain(schema, value, partial)).validate(value)


def _plain(schema, value, partial):
    """OpenAPI 3.0 as JSON Schema, followed only as deep as `value` goes."""
    schema = dict(_follow(schema))
    if value is None and schema.get("nullable"):
        return {}
    for part in map(_follow, schema.pop("allOf", ())):
        schema["properties"] = schema.get("properties", {}) | part.get("properties", {})
    for choice in ("oneOf", "anyOf"):
        if choice in schema:
            schema["anyOf"] = [_plain(each, value, partial) for each in schema.pop(choice)]
    if partial:
        schema.pop("required", None)
    if "properties" in schema:
        given = value if isinstance(value, dict) else {}
        schema["properties"] = {
            name: _plain(inner, given[name], partial)
            for name, inner in schema["properties"].items()
            if name in given
        }
        schema["additionalProperties"] = False
    if "items" in schema:
        items = value if isinstance(value, list) else []
        schema["items"] = [_plain(schema["items"], item, partial) for item in items[:3]]
    return schema
