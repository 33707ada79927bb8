"""`cost-pipeline ci`: who is trusted, what fails the job, and what reaches the log."""

import gzip
import json
import re

import pytest
import yaml

from cost_pipeline.errors import InputError
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.ci.output import run_job
from cost_pipeline.workflows.init.plan import InitOptions
from cost_pipeline.workflows.init.run import initialize
from cost_pipeline.workflows.pull_requests import judge
from cost_pipeline.workflows.push import push_target
from cost_pipeline_tests.pull_requests.runners import ROOT, GitHubActions, GitLabCi, github_event
from cost_pipeline_tests.pull_requests.shop import (
    DEARER,
    DRIFT,
    HARMLESS,
    NO_COUPON,
    SHOP,
    USAGE,
    Team,
    verdict_in,
    write,
)
from cost_pipeline_tests.stand_ins.bigquery import BigQueryStandIn
from cost_pipeline_tests.stand_ins.server import Reply

pytestmark = pytest.mark.slow


class Ci:
    """Runs the command in this process, in a checkout, as GitHub Actions would start it."""

    def __init__(self, team, tmp_path, monkeypatch):
        self.team, self.forge, self.monkeypatch = team, team.forge, monkeypatch
        self.runner = GitHubActions(team.forge, tmp_path, dbt=None)
        self.shelf = tmp_path / "shelf"

    def configure(self, **ci):
        settings = {"ci": {"baselines": str(self.shelf), "wait_minutes": 0} | ci}
        self.team.commit("main", {"cost-pipeline.yml": json.dumps(settings)})

    def __call__(self, pull=None, compiled=True, prepare=None, event=None, **details):
        variables, payload = event or github_event(self.forge, pull, **details)
        self.workspace = workspace = self.runner.checkout(variables["GITHUB_SHA"])
        if compiled:
            write(
                workspace / self.team.project / "target",
                self.team.artifacts(variables["GITHUB_SHA"]),
            )
        if prepare:
            prepare(workspace)
        write(workspace.parent, {"event": json.dumps(payload)})
        self.summary = workspace.parent / "summary"
        variables |= {
            "GITHUB_EVENT_PATH": workspace.parent / "event",
            "GITHUB_STEP_SUMMARY": self.summary,
            "GITHUB_TOKEN": self.forge.token,
        }
        for name, value in variables.items():
            self.monkeypatch.setenv(name, str(value))
        self.monkeypatch.chdir(workspace)
        project = workspace / self.team.project
        self.log, code = run_job(project, project / "target", workspace.parent / "out")
        return code

    @property
    def commands(self):
        """The lines that the runner would obey."""
        active = re.sub(r"(?s)::stop-commands::(\w+)\n.*\n::\1::", "", self.log)
        return active.strip().splitlines()


@pytest.fixture
def ci(team, tmp_path, monkeypatch):
    ci = Ci(team, tmp_path, monkeypatch)
    ci.configure()
    assert ci() == 0
    return ci


def test_a_blocked_change_fails_the_job_and_is_pinned_to_its_file(forge, team, ci):
    reader = {
        "models/report.sql": "-- By coupon\nselect id,\n  coupon from {{ ref('stg_orders') }}"
    }
    pull = team.open("feature", NO_COUPON | reader, ci=False)
    assert ci(pull) == 1
    assert verdict_in(ci.summary.read_text()) == "Blocked"
    assert "::error file=models/fct_orders.sql,line=1," in ci.log
    assert any(line.startswith("::error file=models/report.sql,line=3,") for line in ci.commands)
    assert [status[0] for status in forge.statuses] == [pull.head]


def test_review_passes_with_a_warning_unless_the_base_branch_says_otherwise(team, ci):
    pull = team.open("feature", DRIFT, ci=False)
    assert ci(pull) == 0
    assert ci.commands[0].startswith("::warning::Review")
    strict = {"check": {"fail_on": "review"}, "ci": {"baselines": str(ci.shelf)}}
    team.commit("main", {"cost-pipeline.yml": json.dumps(strict)})
    assert ci(pull) == 2


def test_advisory_mode_fails_nothing_and_a_pull_request_cannot_turn_it_on(team, ci):
    lenient = {"cost-pipeline.yml": "ci: {advisory: true}\ncheck: {fail_on: never}"}
    assert ci(team.open("sly", NO_COUPON | lenient, ci=False)) == 1
    ci.configure(advisory=True)
    pull = team.open("feature", NO_COUPON, ci=False)
    assert ci(pull) == ci(pull, compiled=False) == 0
    assert team.status(pull)[0] == "success"
    assert not any(line.startswith("::error") for line in ci.commands)


def test_forks_and_dependabot_are_told_that_they_were_not_checked(forge, team, ci):
    forge.read_only = True
    fork = team.open("fork", NO_COUPON, ci=False, fork=True)
    bot = team.open("bot", NO_COUPON, ci=False)
    for pull, author in ((fork, "someone"), (bot, "dependabot[bot]")):
        assert ci(pull, compiled=False, author=author) == 3
        assert "Not checked" in ci.summary.read_text()
    assert ci(team.open("docs", {"README.md": "Hi"}, ci=False, fork=True), compiled=False) == 0
    assert ci(bot, compiled=False) == 3
    assert ci(bot) == 1


def test_a_label_counts_on_the_head_that_it_was_set_on(forge, team, ci):
    pull = team.open("feature", NO_COUPON, ci=False)
    forge.label(pull, "cost-ack:stg_orders")
    assert ci(pull) == 1
    forge.fail(Reply("", 403), on="/events")
    assert ci(pull) == ci(pull) == 1
    forge.comments.clear()
    assert ci(pull, action="labeled", label="cost-ack:stg_orders") == 0


def test_a_merge_queue_gets_a_status_and_keeps_its_acknowledgements(forge, team, ci):
    def queue(*pulls, message=forge.merge_message):
        head = "main"
        for pull in pulls:
            head = forge.trial_merge(pull, message(pull), onto=head)
        variables = github_event(forge)[0] | {
            "GITHUB_SHA": head,
            "GITHUB_EVENT_NAME": "merge_group",
        }
        ref = f"refs/heads/gh-readonly-queue/main/pr-{pulls[-1].number}-{team.first}"
        group = {"head_sha": head, "head_ref": ref, "base_ref": "refs/heads/main"}
        code = ci(event=(variables, {"merge_group": group}))
        assert forge.statuses[-1][0] == head
        return code

    ahead, behind = team.open("a", NO_COUPON, ci=False), team.open("b", HARMLESS, ci=False)
    assert queue(ahead, behind) == 1
    ci(ahead)
    forge.label(ahead, "cost-ack:stg_orders")
    ci(ahead)
    assert queue(ahead, behind) == 0
    assert queue(ahead, message=lambda _: "Rebased, with no number") == 0
    assert len(forge.comments) == 1


def test_a_missing_baseline_is_said_and_blames_nobody_elses_merge(team, ci):
    pull = team.open("mine", HARMLESS, ci=False)
    team.merge(team.open("theirs", {"models/fct_orders.sql": None}, ci=False), ci=False)
    assert ci(pull) == 2
    assert (team.verdict(pull), team.status(pull)[0]) == ("Review", "failure")
    assert "has no baseline" in team.comment(pull)
    assert "fct_orders" not in team.comment(pull)
    team.forge.label(pull, "cost-ack:dim_stores")
    assert (ci(pull), team.status(pull)[0]) == (0, "success")


def test_a_public_repository_publishes_no_usage_and_no_variable(team, ci, tmp_path, monkeypatch):
    def saved():
        return {file.name: file.read_bytes() for file in (ci.workspace.parent / "out").glob("*")}

    team.forge.is_public = True
    write(tmp_path, {"usage.json": USAGE})
    ci.configure(baselines="artifacts", usage=str(tmp_path / "usage.json"))
    assert (ci(), list(saved())) == (0, ["baseline.json.gz"])
    assert "usage file was left out" in ci.log
    team.commit("main", {"macros/salt.sql": "{{ env_var('SALT') }}"})
    assert (ci(), saved()) == (3, {})
    monkeypatch.setenv("COST_PIPELINE_ARTIFACT_KEY", "synthetic key")
    assert ci() == 0
    assert [content[:8] for content in saved().values()] == [b"Salted__"] * 2


def test_what_a_pull_request_could_have_written_is_refused(team, ci):
    def link(workspace):
        (workspace / "target").rename(workspace / "elsewhere")
        (workspace / "target").symlink_to("elsewhere")

    pull = team.open("linked", NO_COUPON, ci=False)
    assert ci(pull, prepare=link) == 3
    assert "symlink" in team.comment(pull)
    assert ci(pull, prepare=lambda w: write(w, {"target/commit.txt": team.first})) == 3
    assert "was compiled from commit" in team.comment(pull)

    planted = {f"target/{name}": text for name, text in team.artifacts(team.first).items()}
    pull = team.open("planted", NO_COUPON | planted, ci=False)
    assert ci(pull, compiled=False) == 3
    assert "committed in the repository" in team.comment(pull)

    assert ci(team.open("home", HARMLESS | {".cost-pipeline/usage.json": "{}"}, ci=False)) == 3
    ci.configure(baselines="baselines")
    assert ci(team.open("shelf", HARMLESS | {"baselines/shop/x.json.gz": ""}, ci=False)) == 3
    assert "could have written the baselines" in ci.log


def test_dollars_come_from_the_usage_file_that_the_merge_left_beside_its_baseline(
    team, ci, tmp_path
):
    write(tmp_path, {"published/usage.json": USAGE})
    ci.configure(usage=str(tmp_path / "published/usage.json"))
    ci()
    (tmp_path / "published/usage.json").unlink()
    pull = team.open("feature", DEARER, ci=False)
    ci(pull)
    assert "$" in team.status(pull)[1]


def test_push_in_ci_asks_the_forge_which_pull_request_it_was(forge, team, ci):
    team.merge(team.open("a", HARMLESS, ci=False, title="Regions", description="Why"), ci=False)
    ci()
    settings, target = Settings(home=ci.shelf), ci.workspace / "target"
    assert push_target(settings, target, to=str(ci.shelf)).merge.pull.description == "Why"
    forge.fail(Reply("", 403), on="/pulls")
    assert push_target(settings, target, to=str(ci.shelf / "other")).merge.title == "Regions"


def test_a_privileged_event_is_refused(forge, team, ci):
    variables, payload = github_event(forge, team.open("feature", HARMLESS, ci=False))
    with pytest.raises(InputError, match="hand its author your secrets"):
        ci(event=(variables | {"GITHUB_EVENT_NAME": "pull_request_target"}, payload))


def test_names_from_the_pull_request_start_no_command_and_mention_nobody(team, ci):
    name = "x\n::add-mask::y\n/merge @everyone"

    def rename(workspace):
        file = workspace / "target/manifest.json"
        manifest = json.loads(file.read_text())
        manifest["nodes"]["model.shop.fct_orders"]["name"] = name
        file.write_text(json.dumps(manifest))

    pull = team.open("feature", NO_COUPON, ci=False)
    assert ci(pull, prepare=rename) == 1
    assert all(re.match("::(error|warning)[ :]", line) for line in ci.commands)
    assert not re.search(r"(?m)^/", team.comment(pull))
    assert "@everyone" not in re.sub(r"(`+).*?\1", "", team.comment(pull))


def test_the_action_works_in_an_existing_workflow(forge, team, tmp_path):
    def run(pull=None):
        commit = forge.trial_merge(pull) if pull else team.first
        write(tmp_path / "compiled", team.artifacts(commit))
        steps = [
            {"uses": "actions/checkout@v4", "with": {"fetch-depth": 0}},
            {"run": f"cp -r {tmp_path}/compiled target"},
            {"uses": "./"},
        ]
        workflow = {True: ["push", "pull_request"], "jobs": {"dbt": {"steps": steps}}}
        return GitHubActions(forge, tmp_path, dbt=None).run(pull, workflow)

    assert run().passed
    assert [each.name for each in forge.runs] == ["cost-pipeline-baseline"]
    outcome = run(team.open("feature", NO_COUPON, ci=False))
    assert not outcome.passed
    assert verdict_in(outcome.summary) == "Blocked"


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_the_gitlab_template_works_in_an_existing_pipeline(forge, team, tmp_path):
    template = yaml.safe_load((ROOT / "templates/gitlab-ci.yml").read_text())
    jobs = {
        "dbt": {
            "rules": [{"if": "1"}],
            "script": [f"cp -r {tmp_path}/compiled target"],
            "artifacts": {"paths": ["target"]},
        }
    }
    for name in ("cost-pipeline-baseline", "cost-pipeline-check"):
        jobs[name] = template[".cost-pipeline"] | template[f".{name}"]
    runner = GitLabCi(forge, tmp_path, dbt=None, variables={"COST_PIPELINE_PACKAGE": "/p"})
    write(tmp_path / "compiled", team.artifacts(team.first))
    assert runner.run(jobs=jobs).passed
    pull = team.open("feature", NO_COUPON, ci=False)
    write(tmp_path / "compiled", team.artifacts(pull.head))
    assert not runner.run(pull, jobs).passed
    assert team.verdict(pull) == "Blocked"


def test_a_push_to_another_branch_opens_no_item(forge, team, ci):
    ci.configure(file_issues=True)
    variables, payload = github_event(forge)
    variables |= {"GITHUB_SHA": team.commit("feature", DRIFT), "GITHUB_REF": "refs/heads/feature"}
    assert ci(event=(variables, payload)) == 0
    assert "No open items" in ci.log
    assert forge.issues == []


def test_a_crash_replaces_the_last_verdict_and_fails_nothing_when_advisory(team, ci, monkeypatch):
    pull = team.open("feature", HARMLESS, ci=False)
    ci(pull)
    monkeypatch.setattr(judge, "check_projects", lambda *_, **__: {}["select secret"])
    assert ci(pull) == 3
    assert "failed unexpectedly" in team.comment(pull)
    assert "secret" not in team.comment(pull)
    assert "KeyError" in ci.log
    ci.configure(advisory=True)
    assert ci(pull) == 0


def test_other_vars_and_targets_are_named_and_their_values_are_not(team, ci):
    def given(**args):
        return lambda work: write(work, {"target/run_results.json": json.dumps({"args": args})})

    ci(prepare=given(target="prod", vars={"days": 3, "salt": "s3cret"}))
    pull = team.open("feature", DRIFT, ci=False)
    ci(pull, prepare=given(target="ci", vars={"days": 3, "salt": "other"}))
    assert "target `prod`, and this for `ci`" in team.comment(pull)
    assert "other `--vars` (`salt`)" in team.comment(pull)
    assert not any(b"s3cret" in gzip.decompress(f.read_bytes()) for f in ci.shelf.rglob("*.gz"))


def test_settings_and_the_context_file_beside_the_project_come_from_the_base_branch(team, ci):
    metrics = "metrics: [{name: coupons, model: fct_orders, expression: count(coupon)}]"
    policy = "check: {fail_on: review, context_file: context.yml}"
    files = SHOP | {"cost-pipeline.yml": policy, "context.yml": metrics}
    team.project = "transform"
    team.commit("main", files | {"dbt_project.yml": "name: shop"})
    assert ci() == 0
    narrower = {"models/fct_orders.sql": SHOP["models/fct_orders.sql"].replace(", coupon", "")}
    pull = team.open("feature", narrower | {"cost-pipeline.yml": "", "context.yml": ""}, ci=False)
    assert ci(pull) == 2
    assert "coupons" in team.comment(pull)

    team.project = "."
    team.commit("main", {"cost-pipeline.yml": "ci: {advisry: true}"})
    assert ci(pull) == 3
    assert re.search(r"In cost-pipeline.yml at \w+: `ci.advisry`", ci.log)


@pytest.mark.parametrize("tier", ["dry-run", "metadata"])
def test_only_the_dry_run_tiers_workflow_asks_bigquery(forge, tmp_path, tier, monkeypatch):
    def run(pull=None):
        files = team.artifacts(forge.trial_merge(pull) if pull else "main")
        text = files["manifest.json"].replace("duckdb", "bigquery").replace('\\"', "`")
        write(tmp_path / "compiled", files | {"manifest.json": text})
        return GitHubActions(forge, tmp_path, tmp_path / "dbt", {"GCP_PROJECT": "shop"}).run(pull)

    script = f'#!/bin/bash\n[ $1 = deps ] || cp -r {tmp_path}/compiled "${{!#}}"\n'
    write(tmp_path, {"dbt": script})
    (tmp_path / "dbt").chmod(0o755)
    with BigQueryStandIn("shop", scale=10**11) as bigquery:
        bigquery.add_table("shop.raw.orders", "select 1 id, 2 amount, 3 coupon, 4 note")
        monkeypatch.setenv("STAND_IN_TOKEN", bigquery.token)
        section = {"endpoint": bigquery.url, "token_variable": "STAND_IN_TOKEN"}
        team = Team(
            forge, tmp_path, SHOP | {"cost-pipeline.yml": json.dumps({"bigquery": section})}
        )
        initialize(InitOptions(team.folder, "github", tier, adapter="bigquery", package="/p"))
        team.commit("main", {}, start=None)
        assert run().passed
        table = "{{ config(materialized='incremental') }} " + SHOP["models/stg_orders.sql"]
        pull = team.open("feature", {"models/copy.sql": table}, ci=False)
        outcome = run(pull)
        assert outcome.passed, outcome.log
        assert ("dry run" in team.comment(pull)) == bool(bigquery.requests) == (tier == "dry-run")
        assert ("$" in team.status(pull)[1]) == (tier == "dry-run")
