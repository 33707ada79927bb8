# Include this file, and add two jobs that need the job in which you compile:
#
#   cost-pipeline-baseline: {extends: .cost-pipeline-baseline, needs: [dbt-compile]}
#   cost-pipeline-check: {extends: .cost-pipeline-check, needs: [dbt-compile]}
#
# Set COST_PIPELINE_PACKAGE to where this package installs from, and GITLAB_TOKEN to a project
# access token with the `api` scope. The baseline job is found by its name: see
# docs/reference/pull-requests.md.

.cost-pipeline:
  image: python:3.12
  environment:
    name: cost-pipeline
    action: prepare
  variables:
    GIT_DEPTH: "0"
    PROJECT_DIR: "."
    TARGET_DIR: ""
    EXTRAS: ""
  # Not the project's defaults, which would run its code beside the token.
  before_script: []
  after_script: []
  cache: []
  script:
    - |
      tools=$(mktemp -d) && cd "$tools"
      python -m pip install --quiet uv==0.14.0
      uv venv --quiet env
      uv pip install --quiet --python env --no-deps "cost-pipeline @ ${COST_PIPELINE_PACKAGE:?}"
      pins=$(echo env/lib/*/site-packages/cost_pipeline/workflows/ci)
      uv pip install --quiet --python env -r "$pins/requirements.txt" \
        ${EXTRAS:+-r "$pins/requirements-bigquery.txt"}
      cd "$CI_PROJECT_DIR"
      "$tools/env/bin/cost-pipeline" ci "${TARGET_DIR:-$PROJECT_DIR/target}" \
        --project-dir "$PROJECT_DIR" --out .cost-pipeline-out/result

.cost-pipeline-baseline:
  extends: .cost-pipeline
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  artifacts:
    expire_in: never
    paths: [.cost-pipeline-out/result]

.cost-pipeline-check:
  extends: .cost-pipeline
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: always
  artifacts:
    when: always
    reports:
      codequality: .cost-pipeline-out/result/code-quality.json
