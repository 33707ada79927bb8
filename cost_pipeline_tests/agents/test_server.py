"""The MCP server, called as a client would."""

import asyncio
import json

import pytest

from cost_pipeline.mcp.answers import MOST_CHARACTERS
from cost_pipeline.mcp.server import build_server
from cost_pipeline_tests.check.projects import write_project

STG = "select id, status from {{ source('raw', 'orders') }}"
READERS = {f"reader_{n}": "select status from {{ ref('stg') }}" for n in range(60)}


def call(tool, **arguments):
    """Every answer is checked for its size."""
    result = asyncio.run(build_server().call_tool(tool, arguments))
    [content] = result.content
    assert json.loads(content.text) == result.structured_content
    assert len(content.text) <= MOST_CHARACTERS
    assert result.is_error == (result.structured_content.get("verdict") == "error")
    return result.structured_content


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    base = write_project(folder / "base", READERS | {"stg": STG})
    head = write_project(folder / "head", READERS | {"stg": STG.replace(", status", "")})
    return {"base": str(base / "target"), "head": str(head / "target")}


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_long_answer_is_cut_and_the_rest_can_be_asked_for(sides):
    answer = call("check", **sides)
    assert (answer["verdict"], answer["summary"]) == ("blocked", "Blocked: 60 nodes fail")
    findings = answer["findings"]
    assert len(findings) + answer["left_out"]["findings"] == 60
    while len(findings) < 60:
        findings += call("check", **sides, part="findings", offset=len(findings))["items"]
    assert sorted(f["node"] for f in findings) == sorted(f"model.shop.{name}" for name in READERS)
    assert "changes.0.descendants" in answer["left_out"]
    assert len(call("check", **sides, part="changes.0.descendants")["items"]) == 60


def test_what_a_column_would_break(sides):
    answer = call("column_impact", node="stg", column="status", target=sides["base"])
    assert answer["summary"] == "Blocked: 60 nodes fail"
    assert call("column_impact", node="stg", column="id", target=sides["base"])["verdict"] == "safe"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"part": "nothing"}, "no part"),
        ({"offset": 3}, "needs a `part`"),
        ({"bse": ""}, "no `bse`"),
    ],
)
def test_a_wrong_call_is_an_error(sides, arguments, said):
    assert said in call("check", **sides, **arguments)["error"]["message"]
