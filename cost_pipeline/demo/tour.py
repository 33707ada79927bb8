"""Takes the sample company through the real graph, first as it stood before its costly merge."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from cost_pipeline.check.data.options import DataOptions
from cost_pipeline.checkout.git import Git
from cost_pipeline.defs.once import Outcome, open_pass
from cost_pipeline.demo.activity import UNREAD_MODEL
from cost_pipeline.demo.company import COSTLY, DRIFTING, OPEN, Company
from cost_pipeline.demo.findings import findings
from cost_pipeline.render.check.data_diff import render_diff_text
from cost_pipeline.workflows.diff.request import DiffRequest
from cost_pipeline.workflows.diff.run import run_diff
from cost_pipeline.workflows.fix import apply_fix, plan_fix
from cost_pipeline.workflows.repositories.followed import Followed


def tour(company: Company, on_start: Callable[[str], object]) -> Iterator[Outcome]:
    """Ends by writing the company's `findings_file`."""

    def stage(title: str, work: Callable[[], object]) -> Outcome:
        on_start(title)
        work()
        return Outcome(title)

    if kept := company.set_aside_edits():
        yield Outcome(f"Keep your edits to the last demo in {kept}")
    yield stage("Create a synthetic company: a dbt project in git, and its bills", company.start)
    with open_pass(company.settings, on_start) as graph, ThreadPoolExecutor(1) as beside:
        beside.submit(_compile_ahead, company, "main", is_baseline=True)
        beside.submit(_compile_ahead, company, COSTLY.name)
        # The prediction is made with no sight of the days that it predicts.
        yield stage("Load five weeks of bills", lambda: company.load_bills(company.merge_day))
        yield from graph.merges()
        yield from graph.ledger()
        yield from graph.pull_requests()
        yield stage(
            f"Merge {COSTLY.name}, then a saving made by `fix`, and let three weeks pass",
            lambda: company.catch_up(
                lambda root: apply_fix(plan_fix(company.settings, UNREAD_MODEL, root))
            ),
        )
        beside.submit(_compile_ahead, company, "main~1", "main", is_baseline=True)
        data_diff = beside.submit(_data_diff, company)
        beside.submit(_compile_ahead, company, *(branch.name for branch in OPEN))
        recent = company.settings.pipeline.first_day
        yield stage("Load those weeks' bills", lambda: company.load_bills(recent))
        yield from graph.everything()
        yield stage(f"Compare the data of {DRIFTING.name} with main", data_diff.result)
    company.findings_file.write_text(findings(company, data_diff.result()), "utf-8")


def _compile_ahead(company: Company, *refs: str, is_baseline: bool = False) -> None:
    """Fill the cache on a second core. A compile that fails is repeated, and shown, by its run."""
    settings, git = company.settings, Git(company.repository.root)
    [repository] = settings.repositories
    catalog = is_baseline and repository.catalog
    for ref in refs:
        Followed(settings, repository).compile(
            git, repository.projects[0], git.resolve(ref), catalog=catalog
        )


def _data_diff(company: Company) -> str:
    request = DiffRequest(company.repository.root, "main", dbt=company.dbt, data=DataOptions())
    company.repository.switch(DRIFTING.name)
    try:
        result = run_diff(company.settings, request)
    finally:
        company.repository.switch("main")
    return render_diff_text(result.schemas, result.data)
