"""Runs the steps of GitHub workflows and GitLab jobs against a forge's stand-in.

Scripts run in bash, as written. The marketplace actions are imitated, and `pip` and `uv` install
nothing: they put this environment's `dbt` and `cost-pipeline` where the script expects them.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from cost_pipeline_tests.pull_requests.shop import git, write

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]
_TOOLS = {
    "python": f"""case "$1 $2" in
        "-m pip") ;;
        "-m venv") mkdir -p "$3/bin" && cp "$(dirname "$0")"/* "$3/bin" ;;
        *) exec {sys.executable} "$@" ;;
    esac""",
}
# The command, able to import only what the pinned requirements would have installed.
_WITH_PINS_ALONE = f"""#!{sys.executable}
import importlib.metadata, pathlib, re, sys
files = pathlib.Path({str(ROOT)!r}).glob("cost_pipeline/workflows/ci/requirements*.txt")
plain = lambda name: re.sub("[-_.]", "", name.lower())
pinned = {{plain(line.split("==")[0]) for file in files for line in file.read_text().split()}}
for module, names in importlib.metadata.packages_distributions().items():
    if pinned.isdisjoint(map(plain, names)) and module != "cost_pipeline":
        sys.modules.setdefault(module, None)
from cost_pipeline.cli.main import main
main()
"""


@dataclass
class Outcome:
    passed: bool = True
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)
    """Whether each job passed, by the name that the pull request shows."""


class _Context(dict):
    """`a.b.c` is None where any part is missing, as in GitHub's expressions."""

    def __getattr__(self, name):
        value = self.get(name, self.get(name.replace("_", "-"), _Context()))
        return _Context(value) if isinstance(value, dict) else value

    def __str__(self):
        return ""


class Runner:
    def __init__(self, forge, folder, dbt, variables=None):
        self.forge, self.folder, self.variables = forge, folder, variables or {}
        self.uploaded = []
        """The content of every file in an artifact."""
        self.add_tools(**_TOOLS, python3=_TOOLS["python"], dbt=f'exec {dbt} "$@"')
        write(folder, {"cost-pipeline": _WITH_PINS_ALONE})
        (folder / "cost-pipeline").chmod(0o755)
        self.install_as_cost_pipeline(folder / "cost-pipeline")

    def install_as_cost_pipeline(self, program):
        link = f"mkdir -p env/bin && ln -s {program} env/bin/cost-pipeline"
        self.add_tools(uv=f'if [ "$1" = venv ]; then {link}; fi')

    def add_tools(self, **scripts):
        for name, text in scripts.items():
            write(self.folder / "tools", {name: f"#!/bin/sh\n{text}\n"})
            (self.folder / "tools" / name).chmod(0o755)

    def upload(self, name, files, commit, pull):
        self.uploaded += [gzip.decompress(c) if c[:2] == b"\x1f\x8b" else c for c in files.values()]
        self.forge.upload(name, files, commit, pull)

    def checkout(self, commit, full=True):
        workspace = Path(tempfile.mkdtemp(dir=self.folder)) / "work"
        git(workspace.parent, "init", "-q", "work")
        refs = ["+refs/heads/*:refs/remotes/origin/*"] if full else ["--depth=1"]
        git(workspace, "fetch", "-q", f"file://{self.forge.repository}", commit, *refs)
        git(workspace, "checkout", "-q", "--detach", commit)
        return workspace

    def shell(self, script, cwd, env, outcome):
        path = f"{self.folder / 'tools'}:{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=cwd,
            env=os.environ | {"PATH": path} | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        outcome.log += done.stdout
        outcome.passed &= done.returncode == 0
        return done.returncode == 0


def github_event(forge, pull=None, action="synchronize", label=None, author="someone"):
    """The variables and the payload of a run for a pull request, or for a push to main."""
    commit = forge.trial_merge(pull) if pull else forge.git("rev-parse", "main")
    variables = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_API_URL": forge.api_url,
        "GITHUB_REPOSITORY": forge.name,
        "GITHUB_SHA": commit,
        "GITHUB_EVENT_NAME": "pull_request" if pull else "push",
        "GITHUB_REF": f"refs/pull/{pull.number}/merge" if pull else "refs/heads/main",
    }
    is_public = getattr(forge, "is_public", False)
    visibility = "public" if is_public else "private"
    repository = {"default_branch": "main", "private": not is_public, "visibility": visibility}
    if not pull:
        before = forge.git("log", "-1", "--format=%P", commit)[:40]
        return variables, {"before": before, "repository": repository}
    own = {"id": 1, "full_name": forge.name}
    details = {
        "number": pull.number,
        "title": pull.title,
        "user": {"login": author},
        "base": {"ref": pull.base, "repo": own},
        "head": {"sha": pull.head, "repo": {"id": 2, "full_name": "x/y"} if pull.fork else own},
    }
    event = {"action": action, "label": {"name": label}, "pull_request": details}
    return variables, event | {"repository": repository}


class GitHubActions(Runner):
    def run(self, pull=None, workflow=None, **event):
        variables, payload = github_event(self.forge, pull, **event)
        commit, outcome, needs = variables["GITHUB_SHA"], Outcome(), {}
        workflows = [workflow] if workflow else self._workflows(commit)
        # YAML reads the key `on` as true.
        [workflow] = [each for each in workflows if variables["GITHUB_EVENT_NAME"] in each[True]]
        github = {
            "event_name": variables["GITHUB_EVENT_NAME"],
            "event": payload,
            "repository": self.forge.name,
            "ref": variables["GITHUB_REF"],
            "token": self.forge.token,
        }
        uploads = {}
        for name, job in workflow["jobs"].items():
            temp = Path(tempfile.mkdtemp(dir=self.folder))
            contexts = {"github": github, "runner": {"temp": str(temp)}, "needs": needs}
            contexts |= {"vars": self.variables, "secrets": self.variables}
            is_clear = all(each["result"] == "success" for each in needs.values())
            if not (_evaluate(job["if"], contexts) if "if" in job else is_clear):
                needs[name] = {"result": "skipped"}
                continue
            files = {f"GITHUB_{n}": temp / n for n in ("EVENT_PATH", "STEP_SUMMARY", "OUTPUT")}
            write(temp, {"EVENT_PATH": json.dumps(payload), "STEP_SUMMARY": "", "OUTPUT": ""})
            env = variables | files | {"RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": ROOT}
            if job.get("permissions", {}).get("id-token") == "write":
                env["ACTIONS_ID_TOKEN_REQUEST_URL"] = f"{self.forge.url}/id-token?api-version=2.0"
                env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = self.forge.token
            passed = self._steps(job["steps"], contexts, env, uploads, outcome)
            outcome.jobs[_expand(job.get("name", name), contexts)] = passed
            needs[name] = {"result": "success" if passed else "failure"}
            outcome.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        for name, files in uploads.items():
            self.upload(name, files, commit, pull)
        return outcome

    def _workflows(self, commit):
        names = self.forge.git("ls-tree", "--name-only", commit, ".github/workflows/").split()
        return [yaml.safe_load(self.forge.git("show", f"{commit}:{name}")) for name in names]

    def _steps(self, steps, contexts, env, uploads, outcome):
        for step in steps:
            lines = env["GITHUB_OUTPUT"].read_text().split()
            outcome.outputs |= dict(line.split("=") for line in lines)
            known = contexts | {"steps": {"run": {"outputs": {"artifact": ""} | outcome.outputs}}}
            if not _evaluate(step.get("if", "True"), known):
                continue
            assert "${{" not in step.get("run", ""), "An expression is pasted into a script"
            step = _expand(step, known)
            action, inputs = step.get("uses", "").partition("@")[0], step.get("with", {})
            if action == "actions/checkout":
                full = inputs.get("fetch-depth") == 0
                env["GITHUB_WORKSPACE"] = self.checkout(env["GITHUB_SHA"], full)
            elif action == "actions/upload-artifact":
                if files := _collect(Path(path) for path in inputs["path"].split()):
                    uploads[inputs["name"]] = files
            elif action == "actions/download-artifact":
                _restore(uploads[inputs["name"]], Path(inputs["path"]))
            elif action == "./":
                ours = yaml.safe_load((ROOT / "action.yml").read_text())
                given = {name: spec["default"] for name, spec in ours["inputs"].items()} | inputs
                inner = contexts | {"inputs": _expand(given, contexts)}
                if not self._steps(ours["runs"]["steps"], inner, env, uploads, outcome):
                    return False
            elif "run" in step:
                cwd = env["GITHUB_WORKSPACE"] / step.get("working-directory", ".")
                if not self.shell(step["run"], cwd, env | step.get("env", {}), outcome):
                    return False
            else:
                assert action in (
                    "actions/cache",
                    "actions/setup-python",
                    "google-github-actions/auth",
                )
        return True


class GitLabCi(Runner):
    def run(self, pull=None, jobs=None, **event):
        forge, outcome, artifacts = self.forge, Outcome(), {}
        commit = pull.head if pull else forge.git("rev-parse", "main")
        env = self.variables | {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": forge.api_url,
            "CI_SERVER_URL": forge.url,
            "CI_PROJECT_PATH": forge.name,
            "CI_DEFAULT_BRANCH": "main",
            "CI_COMMIT_SHA": commit,
            "CI_PROJECT_VISIBILITY": "public" if getattr(forge, "is_public", False) else "private",
            "CI_PIPELINE_SOURCE": "merge_request_event" if pull else "push",
        }
        if pull:
            request = {
                "IID": str(pull.number),
                "PROJECT_ID": "7",
                "SOURCE_PROJECT_ID": "8" if pull.fork else "7",
                "TARGET_BRANCH_NAME": pull.base,
                "SOURCE_BRANCH_SHA": "",
                "EVENT_TYPE": "detached",
            }
            env |= {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}
        else:
            env["CI_COMMIT_BRANCH"] = "main"
        for name, job in (jobs or self._jobs(commit)).items():
            rules = [rule for rule in job["rules"] if _holds(rule["if"], env)]
            if not rules or not (outcome.passed or rules[0].get("when") == "always"):
                continue
            own = {k: _substitute(v, env) for k, v in job.get("variables", {}).items()}
            for variable, token in job.get("id_tokens", {}).items():
                own[variable] = f"id-token for {_substitute(token['aud'], env)}"
            workspace = self.checkout(commit, full=own.get("GIT_DEPTH") == "0")
            _restore(artifacts, workspace)
            own |= {"CI_PROJECT_DIR": str(workspace), "GITLAB_TOKEN": forge.token}
            if self.shell("\n".join(job["script"]), workspace, env | own, outcome):
                paths = (workspace / path for path in job["artifacts"].get("paths", ()))
                if files := _collect(paths, relative_to=workspace):
                    artifacts |= files
                    self.upload(name, files, commit, pull)
            shutil.rmtree(workspace)
        return outcome

    def _jobs(self, commit):
        def read(path):
            return yaml.safe_load(self.forge.git("show", f"{commit}:{path}"))

        [include] = read(".gitlab-ci.yml")["include"]
        return read(include["local"])


def _evaluate(expression, contexts):
    python = expression.removeprefix("${{").removesuffix("}}")
    python = re.sub(r"\.[\w-]+", lambda name: name[0].replace("-", "_"), python)
    python = python.replace("&&", " and ").replace("||", " or ").replace("!cancelled()", "True")
    return eval(f"({python})", {name: _Context(value) for name, value in contexts.items()})


def _expand(value, contexts):
    if isinstance(value, dict):
        return {k: v if k == "if" else _expand(v, contexts) for k, v in value.items()}
    if not isinstance(value, str):
        return value
    return re.sub(r"\$\{\{.*?\}\}", lambda found: str(_evaluate(found[0], contexts)), value)


def _substitute(text, env, spell=str):
    return re.sub(r"\$(\w+)", lambda found: spell(env.get(found[1])), text)


def _holds(condition, env):
    return eval(_substitute(condition, env, repr).replace("&&", "and"))


def _collect(patterns, relative_to=None):
    found = [path for pattern in patterns for path in pattern.parent.glob(pattern.name)]
    files = [file for path in found for file in (path, *path.rglob("*")) if file.is_file()]
    return {str(file.relative_to(relative_to or file.parent)): file.read_bytes() for file in files}


def _restore(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
