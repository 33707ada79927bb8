"""How much of real projects' SQL the check resolves, judged by their own catalogs.

Usage: python benchmarks/corpus.py FOLDER [--verbose], where FOLDER holds manifests at any depth.
Catalogs are used for sources and seeds only; each model's columns come from its SQL.
"""

import sys
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.manifest.load import load_project
from cost_pipeline.sql.type_names import read_type
from cost_pipeline.sql.types import family, is_known


def measure(manifest, tally, say):
    project = load_project(manifest)
    models = {uid: node for uid, node in project.nodes.items() if node.resource_type == "model"}
    blind = project.nodes | {uid: replace(node, catalog=None) for uid, node in models.items()}
    comparison = Comparison(*[replace(project, nodes=blind)] * 2)
    for uid, node in models.items():
        if node.compiled_code is None or node.language != "sql":
            continue
        tally["compiled SQL models"] += 1
        bound = comparison.bound("base", uid)
        if bound is None or bound.faults:
            say(uid, bound.faults[:3] if bound else comparison.queries.get(node.compiled_code))
            continue
        tally["resolved with no fault"] += 1
        if bound.shape.is_open:
            tally["of those, with a * over unknown columns"] += 1
        elif node.catalog:
            compare_with_catalog(node, bound.shape, comparison.dialect, tally, say)


def compare_with_catalog(node, shape, dialect, tally, say):
    stored = {c.name.lower(): read_type(c.data_type, dialect) for c in node.catalog.columns}
    tally["with known columns and a catalog entry"] += 1
    if stored.keys() == shape.by_key.keys():
        tally["of those, with the catalog's column names"] += 1
    else:
        say(node.unique_id, "names", sorted(stored.keys() ^ shape.by_key.keys())[:6])
    for key in stored.keys() & shape.by_key.keys():
        inferred = shape.by_key[key].type
        tally["columns compared"] += 1
        if is_known(family(inferred)):
            tally["of those, with an inferred type"] += 1
            if family(inferred) == family(stored[key]):
                tally["of those, with the catalog's type"] += 1
            else:
                say(node.unique_id, key, inferred, stored[key])


def main():
    tally = Counter()
    for manifest in sorted(Path(sys.argv[1]).rglob("manifest.json*")):
        measure(manifest, tally, print if "--verbose" in sys.argv else lambda *_: None)
    print("| Measure | Count |\n|---|---|")
    print(*(f"| {name} | {number:,} |" for name, number in tally.items()), sep="\n")


if __name__ == "__main__":
    main()
