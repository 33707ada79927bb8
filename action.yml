name: cost-pipeline
description: Say what a dbt pull request will break and cost, and keep a baseline of each merge.
branding:
  icon: dollar-sign
  color: green

inputs:
  project-dir:
    description: The folder that holds dbt_project.yml, from the root of the repository.
    default: "."
  target-dir:
    description: The folder that holds the compiled manifest.json. By default the project's `target`.
    default: ""
  extras:
    description: "`bigquery`, for dry runs."
    default: ""
  also-install:
    description: More packages to install beside it, such as `gcsfs` for baselines in a bucket.
    default: ""
  token:
    description: The token that reads artifacts, comments and sets the status.
    default: ${{ github.token }}

outputs:
  verdict:
    description: On a pull request, `safe`, `review`, `blocked` or `error`.
    value: ${{ steps.run.outputs.verdict }}

runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/cost-pipeline/cache
        key: cost-pipeline-${{ github.action_ref }}-${{ inputs.extras }}
    # An environment of its own: the job's Python and dbt stay as they are.
    - shell: bash
      working-directory: ${{ runner.temp }}
      env:
        EXTRAS: ${{ inputs.extras }}
        WITH: ${{ inputs.also-install }}
        UV_CACHE_DIR: ${{ runner.temp }}/cost-pipeline/cache
      run: |
        python3 -m venv cost-pipeline/uv
        cost-pipeline/uv/bin/python -m pip install --quiet uv==0.14.0
        PATH="$PWD/cost-pipeline/uv/bin:$PATH" && cd cost-pipeline
        pins="$GITHUB_ACTION_PATH/cost_pipeline/workflows/ci"
        uv venv --quiet --clear env
        uv pip install --quiet --python env --no-deps "$GITHUB_ACTION_PATH"
        uv pip install --quiet --python env -r "$pins/requirements.txt" \
          ${EXTRAS:+-r "$pins/requirements-bigquery.txt"} ${WITH//,/ }
    - id: run
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PROJECT_DIR: ${{ inputs.project-dir }}
        TARGET_DIR: ${{ inputs.target-dir }}
      run: |
        "$RUNNER_TEMP/cost-pipeline/env/bin/cost-pipeline" ci "${TARGET_DIR:-$PROJECT_DIR/target}" \
          --project-dir "$PROJECT_DIR" --out "$RUNNER_TEMP/cost-pipeline/out"
    - if: steps.run.outputs.artifact != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ runner.temp }}/cost-pipeline/out
        overwrite: true
