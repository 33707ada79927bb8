"""Writes the files, and keeps those that are there."""

from dataclasses import dataclass
from pathlib import Path

from cost_pipeline.checkout.git import Git
from cost_pipeline.checkout.packages import project_settings
from cost_pipeline.render.setup import render_profile, render_setup_file
from cost_pipeline.settings import SETTINGS_FILE
from cost_pipeline.settings.sources import read_file
from cost_pipeline.workflows.diff.compiling import find_project
from cost_pipeline.workflows.init import survey
from cost_pipeline.workflows.init.plan import PROFILE_DIR, InitOptions, plan
from cost_pipeline.workflows.init.steps import steps_for


@dataclass(frozen=True)
class Initialized:
    written: list[str]
    kept: list[str]
    steps: list[str]


def initialize(options: InitOptions) -> Initialized:
    git = Git.containing(options.project_dir or Path())
    project_dir = (options.project_dir or find_project(Path())).resolve()
    profile = str(project_settings(project_dir).get("profile", "default"))
    setup = plan(git, project_dir, profile, options)
    files = {SETTINGS_FILE: render_setup_file("settings", setup)}
    if setup.profiles_dir == PROFILE_DIR:
        files[Path(setup.folder, PROFILE_DIR, "profiles.yml").as_posix()] = render_profile(
            profile, setup
        )
    steps = steps_for(setup)
    if setup.forge == "github":
        workflow = f".github/workflows/{setup.name}"
        files[f"{workflow}.yml"] = render_setup_file("github_pull_request", setup)
        files[f"{workflow}-baseline.yml"] = render_setup_file("github_merge", setup)
    else:
        jobs = f".gitlab/{setup.name}.yml"
        files[jobs] = render_setup_file("gitlab", setup)
        if not (git.root / survey.GITLAB_FILE).exists():
            files[survey.GITLAB_FILE] = f"include:\n  - local: {jobs}\n"
        elif jobs.encode() not in read_file(git.root / survey.GITLAB_FILE):
            steps.insert(0, f"Add `- local: {jobs}` under `include:` in {survey.GITLAB_FILE}.")

    # The settings file may hold much more than we would write, so it is never replaced.
    replaceable = files.keys() - {SETTINGS_FILE} if options.force else set()
    kept = [name for name in files if (git.root / name).exists() and name not in replaceable]
    if setup.sensors and SETTINGS_FILE in kept:
        steps.insert(0, f"List this project under `repositories` in {SETTINGS_FILE}.")
    if options.baselines and SETTINGS_FILE in kept:
        steps.insert(0, f"Set `ci.baselines` to {options.baselines} in {SETTINGS_FILE}.")
    written = [name for name in files if name not in kept]
    for name in written:
        (git.root / name).parent.mkdir(parents=True, exist_ok=True)
        (git.root / name).write_text(files[name], "utf-8")
    return Initialized(written, kept, steps)
