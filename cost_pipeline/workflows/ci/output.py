"""Run one CI job and tell the CI system: the log, the job summary, annotations and outputs."""

import os
from functools import cache, partial
from pathlib import Path

from cost_pipeline.errors import CostPipelineError, InputError
from cost_pipeline.forges.names import baseline_artifact
from cost_pipeline.render.check.json import render_json
from cost_pipeline.render.check.text import render_text
from cost_pipeline.render.merges.pushed import pushed_text
from cost_pipeline.render.pull_requests import annotations
from cost_pipeline.render.pull_requests.comment import split_comment, status_line
from cost_pipeline.workflows.ci.environment import detect
from cost_pipeline.workflows.ci.job import Job, store_merge
from cost_pipeline.workflows.ci.pull_request import check_in_ci
from cost_pipeline.workflows.pull_requests import publish

_EXIT_CODES = {"blocked": 1, "review": 2, "error": 3}


def run_job(project_dir: Path, target: Path, out: Path) -> tuple[str, int]:
    """The text for the log, and the exit code."""
    if (run := detect()) is None:
        raise InputError(
            "This is not a GitHub Actions or GitLab CI job.",
            "Use `cost-pipeline check`, `diff` or `push` elsewhere.",
        )
    job = None
    try:
        job = Job.start(run, project_dir, target, out)
        log, commands, code = _merge(job) if run.kind == "branch" else _pull_request(job)
    except CostPipelineError as error:
        log, code = f"Error: {error.cause}\n{error.fix}", _EXIT_CODES["error"]
        commands = [annotations.workflow_command("error", str(error))]
        if job and job.settings.ci.advisory:
            commands, code = [annotations.workflow_command("warning", str(error))], 0
    if run.system == "github":
        log = "\n".join([annotations.inert_in_actions(log), *commands])
    return log, code


def _merge(job: Job) -> tuple[str, list[str], int]:
    pushed = store_merge(job)
    if job.settings.ci.baselines == "artifacts":
        _append("GITHUB_OUTPUT", f"artifact={baseline_artifact(job.scope.folder)}")
    return (
        pushed_text(pushed),
        [annotations.workflow_command("warning", w) for w in pushed.warnings],
        0,
    )


def _pull_request(job: Job) -> tuple[str, list[str], int]:
    settings, folder = job.settings, job.scope.folder
    checked = check_in_ci(job)
    record, report = checked.record, checked.report
    fails = publish.fails(settings, record)
    _append("GITHUB_STEP_SUMMARY", split_comment(publish.markdown(settings, record, report))[1])
    _append("GITHUB_OUTPUT", f"verdict={record.outcome}")
    # The forges show lines of the head, not of the trial merge.
    read = cache(partial(job.scope.git.show, job.scope.git.find(record.head) or job.commit))
    pins = annotations.pin(report, folder, read) if report else []
    files = {"code-quality.json": annotations.gitlab_code_quality(pins)}
    files |= {"report.json": render_json(report)} if report else {}
    job.out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        # A link that the pull request left under this name must not be written through.
        (job.out / name).unlink(missing_ok=True)
        (job.out / name).write_text(content, "utf-8")

    line = status_line(record, advisory=settings.ci.advisory)
    commands = []
    if record.outcome != "safe":
        commands.append(annotations.workflow_command("error" if fails else "warning", line))
    commands += annotations.github_annotations(pins, advisory=not fails)
    warnings = [warning for warning in checked.warnings if warning != record.message]
    log = [render_text(report, color=False) if report else line, *record.notes, *warnings]
    return "\n".join(log), commands, _EXIT_CODES[record.outcome] if fails else 0


def _append(variable: str, text: str) -> None:
    if name := os.environ.get(variable):
        with Path(name).open("a", encoding="utf-8") as file:
            file.write(f"{text}\n")
