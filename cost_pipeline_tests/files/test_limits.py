"""Past each limit of docs/reference/limits.md the command refuses by name, under a memory cap."""

import gzip
import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.manifest import seeds
from cost_pipeline.settings import load_settings
from cost_pipeline_tests.check.projects import write_project
from cost_pipeline_tests.files.samples import PROJECT
from cost_pipeline_tests.ledger.rows import job
from cost_pipeline_tests.ledger.test_loading import NOON, as_csv

pytestmark = pytest.mark.slow

MIB = 2**20
CAP = 900 * MIB
"""Below the 1 GiB limit, so that a file which is read before it is measured fails the test."""
JOBS = as_csv([job("1", NOON)])
CHECK = ("check", "--base", "base", "--head")


def capped(*arguments, cwd):
    done = subprocess.run(
        [Path(sys.executable).with_name("cost-pipeline"), *arguments],
        cwd=cwd,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Traceback" not in done.stderr
    return done


def sparse(file, size):
    with file.open("wb") as stream:
        stream.truncate(size)


def bomb(start, filler=b" "):
    """Gzip's members may be joined, so 1,040 MiB are packed as fast as 16."""
    return gzip.compress(start) + gzip.compress(filler * (16 * MIB)) * 65


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    write_project(folder / "base", PROJECT)
    return folder


MANIFESTS = {
    "huge": (lambda file: sparse(file, 1025 * MIB), "more than 1,024 MiB"),
    "bomb": (lambda file: file.write_bytes(bomb(b'{"nodes": ')), "more than 1,024 MiB"),
    "deep": (lambda file: file.write_bytes(b'{"x": ' + b"[" * 10**6), "nested too deeply"),
    "too large for the cap": (lambda file: sparse(file, 1000 * MIB), "does not fit in memory"),
}


@pytest.mark.parametrize("kind", MANIFESTS)
def test_a_manifest(kind, folder):
    make, said = MANIFESTS[kind]
    make(folder / "manifest.json")
    done = capped(*CHECK, "manifest.json", cwd=folder)
    assert (done.returncode, said in done.stderr) == (3, True), done.stderr


EXPORTS = {
    "long CSV line": (lambda: bomb(JOBS, b"x"), "row over 16 MiB"),
    "long line among others": (
        lambda: JOBS * 999 + b"x" * 96 * MIB + b"\r\n" + JOBS,
        "row over 16",
    ),
    "long header": (lambda: JOBS.replace(b"\r", b",x" * MIB, 1), "header over 64 KiB"),
    "padded with zeros": (lambda: JOBS * 999 + bytes(40 * MIB), "row over 16 MiB"),
    "long JSON row": (lambda: bomb(b'{"job_id": "', b"x"), "row over 16 MiB"),
    "UTF-16": (lambda: bomb(JOBS.decode().encode("utf-16")), "more than 1,024 MiB"),
    "deep JSON": (lambda: b'{"labels": ' + b"[" * 10**6 + b"]" * 10**6 + b"}", "not a table"),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_an_export(kind, tmp_path):
    content, said = EXPORTS[kind]
    (tmp_path / "export").write_bytes(content())
    done = capped("import", "export", cwd=tmp_path)
    assert (done.returncode, said in done.stderr) == (3, True), done.stderr


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
MERGES = "a0: &a0 {x: y}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)
YAML = {
    "aliases": (ALIASES, "1,000,000 values"),
    "merges": (MERGES, "1,000,000 values"),
    "a cycle": ("check: &a {cost: *a}", "100 levels deep"),
    "brackets": ("check: " + "[" * 10**6, "depth"),
    "indents": ("".join(f"{' ' * n}a:\n" for n in range(2000)), "100 levels deep"),
    "long": ("#" * 17 * MIB, "more than 16 MiB"),
}


@pytest.mark.parametrize("kind", YAML)
def test_yaml(kind, tmp_path):
    (file := tmp_path / "cost-pipeline.yml").write_text(YAML[kind][0])
    with pytest.raises(InputError, match=YAML[kind][1]):
        load_settings(file)


def test_an_alias_bomb_as_the_context_file(folder):
    (folder / "context.yml").write_text(ALIASES)
    done = capped(
        *CHECK, write_project(folder / "head", PROJECT), "--context", "context.yml", cwd=folder
    )
    assert (done.returncode, "1,000,000 values" in done.stderr) == (3, True), done.stderr


DEEP = 20_000
SQL = {
    "brackets": "(" * DEEP + "1" + ")" * DEEP,
    "brackets after a string": f"'{')' * DEEP}', " + "(" * DEEP + "1" + ")" * DEEP,
    "cases": "case when true then " * DEEP + "1" + " end" * DEEP,
    "negations": "not " * DEEP + "true",
    "signs": "- " * DEEP + "1",
    "types": "cast(null as " + "array<" * DEEP + "int" + ">" * DEEP + ")",
    "sums": "1" + " + id" * DEEP + " from (select 1 as id)",
}


def test_sql_that_nests_too_deeply_is_not_checked(tmp_path):
    models = {f"m{n}": sql for n, sql in enumerate(SQL.values())}
    write_project(tmp_path / "base", dict.fromkeys(models, "select 1 as x"))
    write_project(tmp_path / "head", {name: f"select {sql}" for name, sql in models.items()})
    done = capped(*CHECK, "head", "--format", "json", cwd=tmp_path)
    assert done.returncode == 2, done.stderr
    unchecked = {entry["node"] for entry in json.loads(done.stdout)["not_checked"]}
    assert unchecked >= {f"model.shop.{name}" for name in list(models)[:-1]}


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda file: sparse(file, 1025 * MIB), "more than 1,024 MiB"),
        (lambda file: sparse(file, 1000 * MIB), "a line of more than"),
        (lambda file: file.write_text("a," * 10**6), "1 to 50,000 columns"),
    ],
)
def test_a_seed_is_not_checked(make, said, folder, tmp_path):
    head = write_project(tmp_path / "head", PROJECT | {"seed:places": "code\nfr\n"})
    make(file := head / "seeds/places.csv")
    with pytest.raises(InputError, match=said):
        list(seeds.seed_rows(file, ","))
    done = capped(*CHECK, head, "--project-dir", head, "--format", "json", cwd=folder)
    assert done.returncode == 2, done.stderr
    assert "seed.shop.places" in {e["node"] for e in json.loads(done.stdout)["not_checked"]}
