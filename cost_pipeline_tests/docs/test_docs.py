"""The docs say what the code does."""

import re

import pytest
import yaml

from cost_pipeline.cli.commands import costs
from cost_pipeline.insights.savings.kinds import KINDS
from cost_pipeline.platforms.registry import PLATFORMS
from cost_pipeline.settings import Settings
from cost_pipeline.settings.sources import validate
from cost_pipeline.store.layout import dbt_project_folder
from cost_pipeline.store.ledger.dbt_project import marts
from cost_pipeline.store.queries.costs import KEYS
from cost_pipeline_tests.docs.examples import PAGES, README, REFERENCE_PAGES, TASK_PAGES, blocks
from cost_pipeline_tests.docs.references import DOCS, pages

each_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: str(page.relative_to(DOCS.parent))
)


@pytest.mark.parametrize("name", pages())
def test_a_reference_is_up_to_date(name):
    advice = "Run `python -m cost_pipeline_tests.docs.references`."
    assert (DOCS / name).read_text() == pages()[name], advice


def test_every_mart_has_a_contract_and_every_key_is_in_the_help():
    assert {mart.name for mart in marts()} == {
        file.stem for file in dbt_project_folder().glob("models/**/marts/*.sql")
    }
    assert set(costs._KEYS.replace(" or ", ", ").split(", ")) == {*KEYS, "tag:KEY"}


def test_the_readme_lists_every_task_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/([\w-]+\.md)\)", README.read_text())
    assert sorted(listed) == [page.name for page in TASK_PAGES]


def test_the_reference_lists_its_pages():
    index = DOCS / "reference/README.md"
    listed = re.findall(r"\]\(([\w-]+\.md)\)", index.read_text())
    assert sorted(listed) == [page.name for page in REFERENCE_PAGES if page != index]


def test_every_kind_of_saving_is_in_the_reference():
    own = [kind for each in PLATFORMS.values() if each.savings for kind in each.savings().kinds]
    page = (DOCS / "reference/savings.md").read_text()
    ranked = [kind.name for kind in (*KINDS, *own) if not kind.is_ceiling]
    assert [name for name in ranked if f"| `{name}` |" not in page] == []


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
