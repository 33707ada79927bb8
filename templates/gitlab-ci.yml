# Include this file, and add two jobs that need the job in which you compile:
#
#   cost-pipeline-baseline: {extends: .cost-pipeline-baseline, needs: [dbt-compile]}
#   cost-pipeline-check: {extends: .cost-pipeline-check, needs: [dbt-compile]}
#
# Set COST_PIPELINE_PACKAGE to where this package installs from, and GITLAB_TOKEN to a project
# access token with the `api` scope. The baseline job is found by its name: see docs/ci.md.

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
      UV_TOOL_BIN_DIR=$(mktemp -d) && export UV_TOOL_BIN_DIR
      cd "$UV_TOOL_BIN_DIR"
      python -m pip install --quiet uv
      uv tool install --quiet "cost-pipeline${EXTRAS:+[$EXTRAS]} @ ${COST_PIPELINE_PACKAGE:?}"
      cd "$CI_PROJECT_DIR"
      "$UV_TOOL_BIN_DIR/cost-pipeline" ci "${TARGET_DIR:-$PROJECT_DIR/target}" \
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
