"""Misses and false alarms on random changes, with real dbt on DuckDB or Postgres as the judge.

python benchmarks/changes.py [--quick] [--engine postgres] [--cache DIR] [--dbt-plan FILE]
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from cost_pipeline_tests.changes.grading import (
    INPUTS,
    QUICK_CASES,
    QUICK_SEED,
    RIGHT,
    grade_set,
    read_answers,
    valid_answers,
)
from cost_pipeline_tests.changes.judge import case_of, judged_set


def grade_dbt_plan(executable, folder):
    """dbt-plan names no effects, so any alarm within a harmful case counts as catching it."""
    with tempfile.TemporaryDirectory() as scratch:
        for side in ("base", "head"):
            shutil.copytree(folder / side, Path(scratch, side))
        options = {"cwd": scratch, "capture_output": True, "text": True}
        subprocess.run([executable, "snapshot", "--project-dir", "base"], check=True, **options)
        sides = ["--project-dir", "head", "--base-dir", "../base/.dbt-plan/base"]
        command = [executable, "check", *sides, "--format", "json"]
        report = json.loads(subprocess.run(command, check=False, **options).stdout)
    levels = defaultdict(set)
    for model in report["models"]:
        levels[case_of(model["model_name"])].add(model["safety"])
    for unjudged in ("parse_failures", "skipped_models", "uncompiled_models"):
        for name in report[unjudged]:
            levels[case_of(name)].add("warning")
    for case, answer in valid_answers(folder).items():
        alarms = levels[case] - {"safe"}
        if answer["harmful"]:
            yield "caught" if alarms else "missed"
        else:
            yield "blocked" if "destructive" in alarms else "warned" if alarms else "quiet"


def print_row(tool, inputs, grades):
    counts = Counter(grades)
    harmless = counts["blocked"] + counts["warned"] + counts["quiet"]
    harmful = counts.total() - harmless
    totals = {"missed": harmful, "exact": harmful, "blocked": harmless, "warned": harmless}
    cells = {
        name: f"{counts[name]} ({counts[name] / (of or 1):.1%})" for name, of in totals.items()
    }
    if counts["caught"]:
        cells["exact"] = "n/a"
    print(f"| {tool} | {inputs} | {' | '.join(cells.values())} |")


def print_wrong(graded):
    """Each wrong case once for each way in which it is wrong."""
    wrong = defaultdict(list)
    for inputs, cases in graded.items():
        for case in cases:
            if case.grade not in RIGHT:
                wrong[str(case)].append(str(inputs))
    for text, inputs in sorted(wrong.items()):
        which = "all inputs" if len(inputs) == len(INPUTS) else "; ".join(inputs)
        print(f"{text}\n  with   {which}\n")


def report(options, cache):
    seeds, count = ([QUICK_SEED], QUICK_CASES) if options.quick else (options.seeds, options.cases)
    folders = [judged_set(cache, seed, count, options.engine) for seed in seeds]
    graded = {i: [case for folder in folders for case in grade_set(folder, i)] for i in INPUTS}
    if options.wrong:
        print_wrong(graded)
    answers = [answer for folder in folders for answer in read_answers(folder).values()]
    harmful = Counter(answer["harmful"] for answer in answers if not answer["void"])
    void = Counter(answer["void"].partition(":")[0] for answer in answers if answer["void"])
    print(f"{harmful[True]} harmful and {harmful[False]} harmless synthetic changes.")
    for reason, cases in void.most_common():
        print(f"Set aside, {reason}: {cases}.")
    print(
        "\n| Tool | Inputs | Harmful missed | Harmful exact | Harmless blocked | Harmless warned |"
    )
    print("|---|---|--:|--:|--:|--:|")
    for inputs, cases in graded.items():
        print_row("cost-pipeline", inputs, (case.grade for case in cases))
    if options.dbt_plan:
        executable = options.dbt_plan.absolute()
        grades = (grade for folder in folders for grade in grade_dbt_plan(executable, folder))
        print_row("dbt-plan", "full compile (reads no catalog)", grades)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small set")
    parser.add_argument("--engine", choices=("duckdb", "postgres"), default="duckdb")
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3, 4])
    parser.add_argument("--cases", type=int, default=80, help="cases for each seed, at most 999")
    parser.add_argument("--cache", type=Path, help="a folder that keeps dbt's answers between runs")
    parser.add_argument("--dbt-plan", type=Path, help="dbt-plan's executable, to grade it too")
    parser.add_argument("--wrong", action="store_true", help="print each case the check gets wrong")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(options, options.cache or Path(scratch))


if __name__ == "__main__":
    main()
