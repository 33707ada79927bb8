"""Seeded mutations of good input: each parser gives a result or an InputError, and no traceback.

For a longer campaign: `python -m cost_pipeline_tests.files.test_fuzz ROUNDS [TARGET...]`.
"""

import contextlib
import functools
import gzip
import json
import random
import re
import sys
import tempfile
import traceback
from pathlib import Path

import pytest
import typer

from cost_pipeline.check.run import run_check
from cost_pipeline.cli.options import day_option
from cost_pipeline.errors import InputError
from cost_pipeline.manifest import jinja, template
from cost_pipeline.manifest.context_file import with_context
from cost_pipeline.manifest.load import load_project
from cost_pipeline.manifest.seeds import read_seed
from cost_pipeline.manifest.selectors import select
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.render.pull_requests.comment import split_comment
from cost_pipeline.settings import load_settings
from cost_pipeline.store.database import memory_connection
from cost_pipeline.store.ingest import loading
from cost_pipeline.store.ingest.exports import find_exports, open_export
from cost_pipeline.store.ingest.query_comment import from_text
from cost_pipeline.store.ledger.ledger_file import MIGRATIONS
from cost_pipeline.workflows.pull_requests.acknowledgements import Memory, Seen
from cost_pipeline_tests.check.projects import write_project
from cost_pipeline_tests.files.samples import CONTEXT, PROJECT, SETTINGS
from cost_pipeline_tests.ledger.rows import comment
from cost_pipeline_tests.ledger.test_loading import FORMS, SAMPLES

PIECES = [
    *(character.encode() for character in "\0\t\n\r \"'\\,;|:.-+*&!?#@%/()[]{}é\xa0\u2028٣²😀"),
    *b"{{ }} {% %} {# #} /* */ <<: !!int &a *a 1e999 nan -1 0 null 2026-13-45 9999-12-31".split(),
    *(b"\xff", b"\xef\xbb\xbf", b"9" * 30, b"9" * 5000, b"\\ud800", b"{% endif %}", b"{% else %}"),
]
ODD_VALUES = [None, "", "x", "..", -1, 1.5, True, [], [None], [[]], ["x"], {}, {"x": None}]
JINJA = b"""{{ config(materialized='incremental', tags=['a', {'b': "}}"}]) }}{# note #}
{% set n = var('n', 3) %}select {{ var('v') }} as v, '{{ run_started_at }}' from {{ ref('a') }}
{% if is_incremental() %} where d>(select max(d) from {{ this }}) {% else %} where 1 {% endif %}"""
COMPILED = b"select 1 as v, '2026' from a where d>(select max(d) from t)"


def mutated(chance, content):
    for _ in range(chance.choice((1, 1, 2, 4))):
        start = chance.randrange(len(content) + 1)
        end = start + chance.choice((0, 0, 1, 1, 5, 40, len(content)))
        if words := chance.random() < 0.4 and [*re.finditer(rb"[\w.-]+", content)]:
            start, end = chance.choice(words).span()
        piece = chance.choice((chance.choice(PIECES),) * 4 + (b"", content[start:end] * 2))
        content = content[:start] + piece + content[end:]
    return content


def text(chance, content):
    return mutated(chance, content).decode(errors="replace")


def saved(folder, content):
    (file := folder / "input").write_bytes(content)
    return file


@functools.cache
def engine():
    connection = memory_connection().execute(f"set threads = 1; {MIGRATIONS[0]}")
    loading.declare(connection, TABLES.values())
    return connection


@functools.cache
def project(folder):
    return load_project(write_project(folder / "project", PROJECT))


def export(chance, folder):
    form = chance.choice([name for name in FORMS if "gzip" not in name])
    content = mutated(chance, FORMS[form](chance.choice([*SAMPLES.values()])))
    if chance.random() < 0.1:
        content = gzip.compress(content)[: chance.choice((None, -3, 40))]
    file = saved(folder, content)
    find_exports([folder], TABLES)
    engine().execute("delete from raw.bigquery_billing")
    with tempfile.TemporaryDirectory() as scratch:
        if found := open_export(engine(), file, Path(scratch), TABLES):
            loading.insert(engine(), [found], Path(scratch), 1)


def query_comment(chance, _):
    stamp = comment("model.a.b")
    query = text(chance, chance.choice((f"{stamp}\nselect 1", f"select 1\n{stamp};")).encode())
    [(found,)] = engine().execute(f"select {from_text('$1')}", [query]).fetchall()
    assert found is None or found.startswith('{"app":')


def settings(chance, folder):
    load_settings(saved(folder, mutated(chance, SETTINGS)))


def context_file(chance, folder):
    with_context([project(folder)], mutated(chance, CONTEXT), "context.yml")


def selector(chance, folder):
    written = b"2+stg+1 @tag:finance,path:models/*.sql source:raw.orders+ config.materialized:view"
    nodes = project(folder).nodes
    assert select(nodes, [text(chance, written)], strict=chance.random() < 0.5) <= nodes.keys()


def jinja_text(chance, _):
    raw = text(chance, JINJA)
    compiled = chance.choice((text(chance, COMPILED), COMPILED.decode()))
    for code in (jinja.read(raw), *jinja.read(raw).pieces):
        assert code.traits <= jinja.TRAITS.keys()
        assert all(
            map(str, (code.vars, code.config, code.assigned, code.branch(True), code.reference))
        )
    lined_up = template.Template.of(raw, lambda reference: reference.function)
    lined_up.other_form(compiled, {"v": "1"})
    same = lined_up.with_outputs(compiled, {})
    assert same in (None, compiled)
    lined_up.with_outputs(compiled, lined_up.outputs(compiled, bool))


def seed(chance, folder):
    file = saved(folder, mutated(chance, b'id,"full name"\r\n1,"a\nb"\r\n2,\r\n'))
    found = read_seed(file, chance.choice([",", ",", ";", "", "ab", '"', "\n"]))
    assert found is None or len(found.columns) == len(found.digests)


def artifacts(chance, folder):
    """One value of a manifest or a catalog is of another type, or gone."""
    base, source = project(folder), folder / "project/target"
    documents = {file.name: json.loads(file.read_bytes()) for file in sorted(source.iterdir())}
    place = documents[chance.choice(["manifest.json"] * 3 + ["catalog.json"])]
    key = chance.choice(["nodes", "nodes", *place])
    while isinstance(place.get(key), dict) and place[key] and chance.random() < 0.9:
        place, key = place[key], chance.choice([*place[key]])
    place[key] = chance.choice([*ODD_VALUES, text(chance, str(place[key]).encode())])
    (target := folder / "target").mkdir(exist_ok=True)
    for name, document in documents.items():
        (target / name).write_text(json.dumps(document))
    run_check(base, load_project(target, folder / "project"))


def forge_comment(chance, _):
    memory = Memory("abc", shown=Seen(frozenset({b"123456"})), covered={"1": Seen()}).encode()
    body = text(chance, f"<!-- cost-pipeline {memory} -->\nSafe.".encode())
    assert isinstance(Memory.decode(split_comment(body)[0]), Memory)


def day(chance, _):
    with contextlib.suppress(typer.BadParameter):
        day_option("").parser(text(chance, b"2026-03-02"))


TARGETS = {
    export: 40,
    query_comment: 60,
    settings: 40,
    context_file: 60,
    selector: 300,
    jinja_text: 300,
    seed: 200,
    artifacts: 40,
    forge_comment: 300,
    day: 100,
}


def crashes(target, rounds, folder):
    """The first seed and the traceback of each place that raised."""
    found = {}
    for number in range(rounds):
        try:
            with contextlib.suppress(InputError):
                target(random.Random(number), folder)
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            said = "".join(traceback.format_exception(error, limit=-3))[-900:]
            found.setdefault((last.filename, last.lineno, type(error)), f"seed {number}: {said}")
    return list(found.values())


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_input_never_crashes(target, tmp_path):
    assert crashes(target, TARGETS[target], tmp_path) == []


if __name__ == "__main__":
    for each in (t for t in TARGETS if t.__name__ in (sys.argv[2:] or [t.__name__])):
        with tempfile.TemporaryDirectory() as work:
            faults = crashes(each, int(sys.argv[1]), Path(work))
        print(f"{each.__name__}: {len(faults)} faults", *faults, sep="\n", flush=True)
