"""The docs say what the code does."""

import re

import pytest
import yaml

from cost_pipeline.cli.commands import costs
from cost_pipeline.settings import Settings
from cost_pipeline.settings.sources import validate
from cost_pipeline.store.layout import dbt_project_folder
from cost_pipeline.store.ledger.dbt_project import marts
from cost_pipeline.store.queries.costs import KEYS
from cost_pipeline_tests.docs.examples import PAGES, blocks
from cost_pipeline_tests.docs.references import DOCS, pages

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize("name", pages())
def test_a_reference_is_up_to_date(name):
    advice = "Run `python -m cost_pipeline_tests.docs.references`."
    assert (DOCS / name).read_text() == pages()[name], advice


def test_every_mart_has_a_contract_and_every_key_is_in_the_help():
    assert {mart.name for mart in marts()} == {
        file.stem for file in dbt_project_folder().glob("models/**/marts/*.sql")
    }
    assert set(costs._KEYS.replace(" or ", ", ").split(", ")) == {*KEYS, "tag:KEY"}


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert linked == {page.name for page in PAGES[1:]}


def test_the_readme_quotes_the_real_comment():
    quoted = re.findall(r"(?m)^> (.+)", PAGES[0].read_text())
    assert len(quoted) > 3
    assert set(quoted) <= set((DOCS / "comment.md").read_text().splitlines())


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
        assert not anchor or anchor in slugs, anchor


def test_each_path_in_the_architecture_page_exists():
    paths = re.findall(r"`([\w.]+/[\w./]*)`", (DOCS / "architecture.md").read_text())
    roots = (DOCS.parent, DOCS.parent / "cost_pipeline")
    assert len(paths) > 10
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []


@each_page
def test_settings_are_valid(page):
    for block in blocks(page, "yaml"):
        document = yaml.safe_load(block)
        if isinstance(document, dict) and document.keys() & Settings.__dataclass_fields__.keys():
            assert validate(Settings, document, page.name) != Settings()


def test_each_rule_and_reason_of_the_check_is_documented():
    check = DOCS.parent / "cost_pipeline/check"
    code = "".join(file.read_text() for file in (*check.glob("*.py"), *check.glob("rules/*.py")))
    patterns = (
        r'findings\(\s*"(\w+)"',
        r'Doubt\(\s*"(\w+)"',
        r'reason="(\w+)"',
        r'rule\b[\w, ]* = "(\w+)"',
    )
    names = {name for pattern in patterns for name in re.findall(pattern, code)}
    assert len(names) > 30
    assert {name for name in names if f"`{name}`" not in (DOCS / "check.md").read_text()} == set()
