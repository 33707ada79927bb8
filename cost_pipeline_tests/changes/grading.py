"""Run the check on a judged set, and compare what it says with what dbt did."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cost_pipeline_tests.changes.judge import HARMS, case_of

RIGHT = ("exact", "quiet")
QUICK_SEED, QUICK_CASES = 0, 40


@dataclass(frozen=True)
class Inputs:
    slim: bool
    catalog: str

    def __str__(self):
        return f"{'Slim CI' if self.slim else 'full compile'}, {self.catalog} catalog"


INPUTS = [Inputs(slim, catalog) for slim in (False, True) for catalog in ("recent", "stale", "no")]


@dataclass
class Graded:
    folder: Path
    case: str
    grade: str
    """Harmful: `missed`, `inexact` or `exact`. Harmless: `blocked`, `warned` or `quiet`."""
    answer: dict
    said: list[str]

    def __str__(self):
        did = [f"{key}: {value}" for key, value in list(self.answer.items())[3:] if value]
        lines = [f"{self.folder.name} {self.case} {self.grade}: {'; '.join(self.answer['edits'])}"]
        lines.append(f"  files  {self.folder}/{{base,head}}/*/{self.case}")
        lines += [f"  dbt    {line}" for line in did or ["nothing"]]
        lines += [f"  check  {line}" for line in self.said or ["nothing"]]
        return "\n".join(lines).replace("random_changes.", "")


def read_answers(folder):
    return json.loads((folder / "answers.json").read_text())


def valid_answers(folder):
    return {case: answer for case, answer in read_answers(folder).items() if not answer["void"]}


def stale_catalog(file):
    """The catalog as it was long ago, before each source got its last column."""
    catalog = json.loads(file.read_text())
    catalog["metadata"]["generated_at"] = "2020-01-01T00:00:00Z"
    for source in catalog["sources"].values():
        source["columns"].popitem()
    return json.dumps(catalog)


def run_check(folder, inputs):
    with tempfile.TemporaryDirectory() as scratch:
        base = folder / "base/target/manifest.json"
        if inputs.catalog == "stale":
            Path(scratch, "catalog.json").write_text(stale_catalog(base.with_name("catalog.json")))
        command = [
            *(Path(sys.executable).with_name("cost-pipeline"), "check", "--format", "json"),
            *("--base", base if inputs.catalog == "recent" else shutil.copy(base, scratch)),
            *("--head", folder / ("slim" if inputs.slim else "head") / "target"),
            *("--base-project-dir", folder / "base", "--project-dir", folder / "head"),
        ]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
    report = json.loads(done.stdout or "{}")
    if "findings" not in report:
        raise RuntimeError(f"The check gave no report on {folder}:\n{done.stdout}{done.stderr}")
    return report


def grade_set(folder, inputs):
    report = run_check(folder, inputs)
    alarms = list(filter(_is_judged, report["findings"]))
    if stray := [entry for entry in alarms + report["not_checked"] if not _case(entry)]:
        raise RuntimeError(f"An alarm belongs to no case: {stray[0]}")
    graded = []
    for case, answer in valid_answers(folder).items():
        found = [_as_judged(alarm, answer) for alarm in alarms if _case(alarm) == case]
        unchecked = [entry for entry in report["not_checked"] if _case(entry) == case]
        said = [f"{f['effect']} {f['node']} [{f['rule']}] {f['message']}" for f in found]
        said += [f"not checked {e['node']} [{e['reason']}] {e['message']}" for e in unchecked]
        graded.append(Graded(folder, case, grade(answer, found, unchecked), answer, said))
    return graded


def _is_judged(finding):
    """The sources here only grow, so they cannot show the loss that `history_rebuilt` warns of."""
    is_alarm = finding["severity"] != "info" and finding["effect"] != "costs"
    return is_alarm and finding["rule"] != "history_rebuilt"


def _as_judged(finding, answer):
    """The judge sees lost rows as the columns that go with them, or else as a difference from a
    full refresh."""
    if finding["rule"] != "rows_deleted":
        return finding
    columns = answer["drops"].get(finding["node"])
    return finding | ({"columns": columns} if columns else {"effect": "diverges"})


def _case(entry):
    return case_of(entry["node"]) or case_of(entry["cause"])


def grade(answer, alarms, unchecked):
    if not answer["harmful"]:
        if any(alarm["severity"] == "blocking" for alarm in alarms):
            return "blocked"
        return "warned" if alarms or unchecked else "quiet"
    named = {entry["node"] for entry in alarms + unchecked}
    if not any(named.intersection(answer[harm]) for harm in HARMS):
        return "missed"
    return "exact" if _is_exact(answer, alarms) else "inexact"


def _is_exact(answer, alarms):
    """Whether the alarms name all that happened, and nothing that dbt showed not to happen."""
    happened = {(harm, node) for harm in HARMS for node in answer[harm]}
    unseen = {(harm, node) for harm in HARMS for node in answer["skipped"]}
    unseen |= {("diverges", node) for node in [*answer["fails"], *answer["drops"]]}
    unseen |= {("fails", node) for node in answer["fails_on_values"]}
    claimed = {(alarm["effect"], alarm["node"]) for alarm in alarms if alarm["effect"] in HARMS}
    dropped = {node: set() for node in answer["drops"]}
    for alarm in alarms:
        if alarm["effect"] == "drops" and alarm["node"] in dropped:
            dropped[alarm["node"]].update(map(str.lower, alarm["columns"]))
    columns_agree = all(dropped[node] == set(lost) for node, lost in answer["drops"].items())
    return columns_agree and happened <= claimed <= happened | unseen
