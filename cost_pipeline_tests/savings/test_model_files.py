"""`fix` changes one setting, and leaves the rest of a file as it was."""

import pytest
import yaml

from cost_pipeline.checkout.model_files import (
    CannotEditError,
    split_at_query,
    with_config,
    with_project_config,
)

TABLE = {"materialized": "table"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("select 1\n", "{{ config(materialized='table') }}\n\nselect 1\n"),
        ("{{ config() }}", "{{ config(materialized='table') }}"),
        (
            '-- why\n{{- config(materialized = "view", tags=["a", "b"]) -}}\n\nselect 1',
            '-- why\n{{- config(materialized = \'table\', tags=["a", "b"]) -}}\n\nselect 1',
        ),
        (
            "{{\n  config(\n    tags=['x, (y'],\n    meta={'a': 1},\n  )\n}}\nselect 1",
            "{{\n  config(\n    tags=['x, (y'],\n    meta={'a': 1},\n    materialized='table',\n"
            "  )\n}}\nselect 1",
        ),
        (
            "{{ config(materialized=var('how', 'view') if x else 'view', alias='a') }}",
            "{{ config(materialized='table', alias='a') }}",
        ),
        (
            "{# {{ config(materialized='view') }} #}",
            "{{ config(materialized='table') }}\n\n{# {{ config(materialized='view') }} #}",
        ),
        (
            "{% if x %}{{ config(materialized='view') }}{% endif %}",
            "{{ config(materialized='table') }}\n\n"
            "{% if x %}{{ config(materialized='table') }}{% endif %}",
        ),
        (
            "{{ config(alias='é') }}\n{{ config(materialized='view') }}",
            "{{ config(alias='é') }}\n{{ config(materialized='table') }}",
        ),
    ],
)
def test_a_setting_replaces_the_one_that_is_there(before, after):
    assert with_config(before, TABLE) == after
    assert with_config(after, TABLE) == after


@pytest.mark.parametrize(
    ("text", "config"),
    [
        ("{{ config({'materialized': 'view'}) }}", TABLE),
        ("{{ config(**settings) }}", TABLE),
        ("{{ config(materialized='view }}", TABLE),
        ("{{ config(tblproperties={'a': 1}) }}", {"tblproperties": {"b": 2}}),
    ],
)
def test_a_file_that_an_edit_could_break_is_refused(text, config):
    with pytest.raises(CannotEditError):
        with_config(text, config)


def test_the_query_begins_after_the_config_at_the_top():
    head = "-- why\n{{ config(alias='a') -}}"
    assert split_at_query(f"{head}\n\nselect 1") == (head, "\n\nselect 1")
    last = "select 1\n{{ config(alias='a') }}"
    assert split_at_query(last) == ("", last)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("name: shop", "name: shop\nmodels:\n  pkg:\n    m:\n      +enabled: false\n"),
        (
            "models:  # all\n\nvars: {}\n",
            "models:  # all\n  pkg:\n    m:\n      +enabled: false\n\nvars: {}\n",
        ),
        (
            "models:\n    shop:\n        +tags: [a]  # ours\n\n# next\nvars: {}\n",
            "models:\n    shop:\n        +tags: [a]  # ours\n    pkg:\n        m:\n"
            "            +enabled: false\n\n# next\nvars: {}\n",
        ),
        (
            "models:\n  pkg:\n    +post-hook: |\n      select 1\nseeds:\n",
            "models:\n  pkg:\n    +post-hook: |\n      select 1\n    m:\n      +enabled: false\n"
            "seeds:\n",
        ),
        (
            "models:\n  pkg:\n    m:\n      enabled: true  # why\n",
            "models:\n  pkg:\n    m:\n      enabled: false  # why\n",
        ),
    ],
)
def test_a_packages_model_is_set_in_the_project_file(before, after):
    assert with_project_config(before, ("pkg", "m"), {"enabled": False}) == after
    assert False in yaml.safe_load(after)["models"]["pkg"]["m"].values()


@pytest.mark.parametrize(
    "text", ["models: {pkg: {}}", "a: &all\n  m: 1\nmodels:\n  pkg: *all", "models: [", "- a"]
)
def test_a_project_file_that_an_edit_could_break_is_refused(text):
    with pytest.raises(CannotEditError):
        with_project_config(text, ("pkg", "m"), {"enabled": False})
