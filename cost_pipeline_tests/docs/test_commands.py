"""Each command in the docs is run by a test, or is held to the code where a test cannot run it."""

import re
import tomllib

import pytest

from cost_pipeline.defs.naming import Names
from cost_pipeline.workflows.repositories.provenance import Stamp, read_stamp
from cost_pipeline_tests.checkout.repository import commit
from cost_pipeline_tests.docs.examples import OURS, command_lines, shell
from cost_pipeline_tests.docs.references import DOCS, commands

pytestmark = pytest.mark.slow

ROOT = DOCS.parent
BENCHMARK = r"(?:uv run )?python benchmarks/(\w+)\.py(.*)"
PYTEST = r"(?:\w+=\S+ )*(?:uv run )?pytest(.*)"
INSTALL = r"uv (?:tool install|sync|build|run$)(.*)"
STAMP = r".*> target/commit\.txt"
POOL = r"dagster instance concurrency set (\w+) 1"
ELSEWHERE = {
    OURS: "graph/test_demo.py, and for `ci` pull_requests/test_ci.py",
    r"duckdb -c .*": "graph/test_demo.py",
    r"(uv run )?python -m cost_pipeline_tests\.docs\.references": "test_docs.py",
    r"(uv run )?dagster dev": "benchmarks/installs.py, through `demo --serve`",
    r"(bq query|dbt docs generate) .*": "nothing: it needs the user's warehouse",
}


def documented(pattern):
    found = [match for line in command_lines() if (match := re.fullmatch(pattern, line))]
    assert found
    return found


def test_no_command_is_left_out():
    patterns = (BENCHMARK, PYTEST, INSTALL, STAMP, POOL, *ELSEWHERE)
    tried_on_the_demo = command_lines([DOCS / "start.md"])  # By graph/test_demo.py.
    left = [line for line in command_lines() if not any(re.fullmatch(p, line) for p in patterns)]
    assert [line for line in left if line not in tried_on_the_demo] == []


def test_each_benchmark_loads_and_takes_its_options():
    """They take too long to run here."""
    for name, arguments in (match.groups() for match in documented(BENCHMARK)):
        source = (ROOT / f"benchmarks/{name}.py").read_text()
        assert [flag for flag in re.findall(r"--[\w-]+", arguments) if flag not in source] == []
    scripts = (file for file in ROOT.glob("benchmarks/*.py") if "__main__" in file.read_text())
    names = ", ".join(file.stem for file in scripts)
    shell(f"python -c 'import {names}'", ROOT / "benchmarks", PYTHONPATH=str(ROOT))


def test_each_named_test_exists():
    for match in documented(PYTEST):
        files = re.findall(r"cost_pipeline_tests\S+", match[1])
        source = "".join((ROOT / file).read_text() for file in files)
        assert all(word in source for word in re.findall(r"-k (\w+)", match[1]))


def test_each_named_extra_exists():
    """benchmarks/installs.py makes the installs."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    arguments = " ".join(match[1] for match in documented(INSTALL))
    named = ",".join(re.findall(r"(?:\[|--extra )([\w,-]+)", arguments))
    assert set(named.split(",")) <= extras.keys()


def test_the_stamp_names_the_commit_and_its_parent(tmp_path):
    first, second = (commit(tmp_path, {"target/a": text}) for text in "12")
    for match in documented(STAMP):
        shell(match[0], tmp_path)
        assert read_stamp(tmp_path / "target") == Stamp(second, (first,))


def test_dagster_limits_the_ledgers_pool(tmp_path):
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    [match] = documented(POOL)
    assert match[1] == Names("cost").ledger_pool
    assert match[1] in shell(match[0], tmp_path, DAGSTER_HOME=str(tmp_path))


def test_the_help_lists_each_command_under_a_task_with_its_whole_summary(cli):
    shown = " ".join(cli("--help").stdout.replace("-\n", "-").split())
    assert "More:" not in shown
    for name, command in commands().items():
        assert " ".join([name, *command.help.partition("\n\n")[0].split()]) in shown
