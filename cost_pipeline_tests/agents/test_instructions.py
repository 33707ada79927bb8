import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.mcp.instructions import add_instructions


def test_the_command_writes_the_section_once(cli, tmp_path):
    assert cli("agent-setup").returncode == 0
    first = (tmp_path / "AGENTS.md").read_text()
    assert "up to date" in cli("agent-setup").stdout
    assert (tmp_path / "AGENTS.md").read_text() == first
    assert first.count("## Checking dbt changes") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_rest_of_the_file_keeps_its_bytes(tmp_path, encoding, newline):
    file = tmp_path / "RULES.md"
    own = f"# Règles{newline}No final newline".encode(encoding)
    file.write_bytes(own)
    assert add_instructions(file)
    assert not add_instructions(file)
    assert file.read_bytes().startswith(own)
    text = file.read_bytes().decode(encoding)
    assert f"newline{newline}{newline}<!-- cost-pipeline:start -->{newline}" in text


def test_an_old_section_is_replaced_in_place_through_a_link(tmp_path):
    file = tmp_path / "AGENTS.md"
    file.write_text("above\n<!-- cost-pipeline:start -->old<!-- cost-pipeline:end -->\nbelow\n")
    link = tmp_path / "RULES.md"
    link.symlink_to(file)
    add_instructions(link)
    text = file.read_text()
    assert link.is_symlink()
    assert text.startswith("above\n<!-- cost-pipeline:start -->\n## ")
    assert text.endswith("<!-- cost-pipeline:end -->\nbelow\n")


def test_a_lone_marker_is_refused_with_nothing_lost(tmp_path):
    file = tmp_path / "AGENTS.md"
    file.write_text("<!-- cost-pipeline:start -->\nmine")
    with pytest.raises(InputError, match="do not pair up"):
        add_instructions(file)
    assert file.read_text().endswith("mine")
