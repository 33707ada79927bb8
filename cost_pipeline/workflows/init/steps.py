"""What is left for a person to do."""

from cost_pipeline.render.setup import Setup

_GOOGLE = ("GCP_WORKLOAD_IDENTITY_PROVIDER", "GCP_SERVICE_ACCOUNT")
_BUCKETS = {
    "gs": (*_GOOGLE, "GCP_BASELINES_WRITER"),
    "s3": ("AWS_REGION", "AWS_BASELINES_READER", "AWS_BASELINES_WRITER"),
}


def steps_for(setup: Setup) -> list[str]:
    # GitLab sets its job token itself, and GitHub's stands in where no other is given.
    own = [each for each in setup.variables if each.name != "CI_JOB_TOKEN"]
    secrets = [each.stored_as for each in own if each.is_secret and not each.has_default]
    optional = [each.stored_as for each in own if each.has_default]
    variables = [
        *(each.stored_as for each in own if not (each.is_secret or each.has_default)),
        *(_GOOGLE if setup.identity == "google" else ()),
        *(["GCP_PROJECT"] if setup.tier == "dry-run" else ()),
        *_BUCKETS.get(setup.bucket, ()),
    ]
    steps = {
        setup.sign_in.step if setup.sign_in else "": bool(setup.sign_in),
        f"Set the CI variables {', '.join(dict.fromkeys(variables))}.": bool(variables),
        f"Set the CI secrets {', '.join(secrets)}.": bool(secrets),
        f"If production sets {', '.join(optional)}, set the same in CI. Otherwise dbt falls back "
        "on the defaults, and may compile against another database.": bool(optional),
        "Found no pinned version of dbt, so CI will install the newest. Pin production's in "
        "pyproject.toml or requirements.txt (for dbt v2, give --dbt-v2), and run "
        "`init --force`.": not setup.dbt_is_pinned,
        "If the repository is public, set the CI secret COST_PIPELINE_ARTIFACT_KEY to a long "
        "random text. It encrypts the artifacts, which anyone could download.": True,
        f"Let only {setup.branch}'s own runs sign in as the writer of the bucket, and pull "
        "requests as an account that can only read it.": bool(setup.bucket),
        "Set the CI variable COST_PIPELINE_PACKAGE to where cost-pipeline installs from, such as "
        "git+https://HOST/OWNER/cost-pipeline@COMMIT. Forks see no variables: for them, give it "
        "as --package.": not setup.package,
        "If that repository is private, set the CI secret COST_PIPELINE_PACKAGE_TOKEN to a token "
        "that can read it.": not setup.package,
        "With a merge queue, set the CI variable COST_PIPELINE_LOGIN to the account that the "
        "sensors comment as.": setup.sensors and setup.forge == "github",
        "Set GITLAB_TOKEN, masked, unprotected and scoped to the environment `cost-pipeline`, to a "
        "project access token with the `api` scope; on GitLab.com's Free tier, a personal "
        "one.": setup.forge == "gitlab",
        "Untick `Protect variable` on each of these. It is ticked by default, and merge requests "
        "then do not get the variable.": setup.forge == "gitlab",
        "Give your own jobs merge request rules too, and turn on `Pipelines must succeed`: only "
        "the merge request's pipeline holds the merge.": setup.forge == "gitlab",
        f"Merge these files into {setup.branch}, which stores the first baseline.": True,
        "Start the pipeline with these settings and the forge's token.": setup.sensors,
        f"Make the status `{setup.name}` a required check.": setup.forge == "github",
    }
    return [step for step, applies in steps.items() if applies]
