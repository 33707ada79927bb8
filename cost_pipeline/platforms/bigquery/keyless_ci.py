"""How dbt-bigquery signs in from CI."""

from cost_pipeline.platforms.keyless_ci import KeylessCi, SignIn, federate

KEYLESS_CI = KeylessCi(
    {
        "project": ("database", "GCP_PROJECT"),
        "dataset": ("schema", "DBT_DATASET"),
        "location": ("location", None),
        "execution_project": ("execution_project", None),
    },
    sign_in=lambda _: SignIn("google", {"method": "oauth"}, federate("bigquery")),
    is_keyless=lambda output: output.get("method") == "oauth",
)
