"""The pull request sensor's side: which results are missing or no longer hold."""

from dataclasses import dataclass, field
from datetime import datetime

from cost_pipeline.errors import InputError
from cost_pipeline.forges.names import manifest_artifact
from cost_pipeline.forges.protocol import Label, PullRequest
from cost_pipeline.manifest.digest import digest
from cost_pipeline.settings import Settings
from cost_pipeline.settings.repositories import ProjectSettings
from cost_pipeline.store.state.records import CheckRecord, Merge
from cost_pipeline.workflows.pull_requests.acknowledgements import read_labels
from cost_pipeline.workflows.repositories.followed import Followed
from cost_pipeline.workflows.repositories.project_scope import ProjectScope


@dataclass(frozen=True)
class Policy:
    """The settings that hold for pull requests into one branch."""

    settings: Settings
    digest: str
    fault: InputError | None = None


@dataclass(frozen=True)
class Due:
    project: ProjectSettings
    pull: PullRequest
    inputs: str
    reason: str


def policy_of(followed: Followed, scope: ProjectScope, branch: str) -> Policy:
    try:
        settings = scope.with_policy(followed.settings, f"refs/heads/{branch}")
    except InputError as fault:
        return Policy(followed.settings, digest(str(fault)), fault)
    return Policy(settings, digest(repr((settings.check, settings.ci))))


def inputs_of(pull: PullRequest, policy: Policy, labels: list[Label]) -> str:
    return digest(repr((pull.head, pull.branch, policy.digest, [each.event for each in labels])))


def newest_artifacts(
    followed: Followed, project: ProjectSettings, heads: set[str]
) -> dict[str, str]:
    if not heads:
        return {}
    if job := project.dbt_cloud_ci_job:
        return {head: run for head in heads if (run := followed.cloud_run(job, head))}
    return followed.forge.recent_artifacts(manifest_artifact(project.folder))


@dataclass
class Watcher:
    """Lives as long as the sensor's process, so that what has not changed is not fetched again."""

    followed: Followed
    _labels: dict[tuple[int, datetime, tuple[str, ...], str], list[Label]] = field(
        default_factory=dict
    )

    def look(self) -> tuple[list[PullRequest], list[Due]]:
        """The open pull requests, and the checks that are due, most recently updated first."""
        followed, branches = self.followed, self.followed.repository.branches
        git = followed.fetch()
        pulls = [pull for pull in followed.forge.open_pull_requests() if pull.branch in branches]
        pulls.sort(key=lambda pull: pull.updated_at, reverse=True)
        merges = followed.state.merges(every_branch=True)
        known, self._labels, due = self._labels, {}, []
        for project in followed.repository.projects:
            scope, inputs = ProjectScope(git, project.folder), {}
            policies = {branch: policy_of(followed, scope, branch) for branch in branches}
            for pull in pulls:
                policy = policies[pull.branch]
                prefix = policy.settings.ci.label_prefix
                if (key := (pull.number, pull.updated_at, pull.labels, prefix)) not in known:
                    known[key] = read_labels(followed.forge, pull, prefix)
                self._labels[key] = known[key]
                inputs[pull.number] = inputs_of(pull, policy, known[key])
            due += self._due(project, pulls, inputs, merges)
        return pulls, due

    def _due(
        self,
        project: ProjectSettings,
        pulls: list[PullRequest],
        inputs: dict[int, str],
        merges: list[Merge],
    ) -> list[Due]:
        state, place = self.followed.state, self.followed.place(project)
        records = {record.number: record for record in state.checks(place)}
        if closed := records.keys() - inputs.keys():
            state.close_checks(place, closed)
        # dbt Cloud is asked head by head, so there only the awaited ones are looked for.
        hopeful = ("waiting",) if project.dbt_cloud_ci_job else ("waiting", "error")
        lacking = {record.head for record in records.values() if record.outcome in hopeful}
        artifacts = newest_artifacts(self.followed, project, lacking)
        merges = sorted((m for m in merges if m.place == place), key=lambda m: m.stored_at)
        reasons = {
            pull: _reason(records.get(pull.number), inputs[pull.number], artifacts, merges)
            for pull in pulls
        }
        return [
            Due(project, p, inputs[p.number], reason) for p, reason in reasons.items() if reason
        ]


def _reason(
    record: CheckRecord | None, inputs: str, artifacts: dict[str, str], merges: list[Merge]
) -> str | None:
    if record is None or record.inputs != inputs:
        return "new head, policy or acknowledgement"
    if not record.is_published:
        return "not yet published"
    is_lacking = record.outcome in ("waiting", "error")
    if is_lacking and artifacts.get(record.head, record.artifact) != record.artifact:
        return "artifacts arrived"
    if record.outcome == "waiting" and record.is_overdue:
        return "waited long enough"
    for merge in reversed(merges):
        if merge.stored_at < record.checked_at:
            break
        if merge.commit in record.missing_baselines:
            return "baseline arrived"
        if merge.branch == record.branch and record.is_overtaken_by(merge):
            return "the base branch changed its nodes"
    return None
