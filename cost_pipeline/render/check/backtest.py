"""A backtest for a terminal, and as JSON."""

from collections import Counter

from cost_pipeline.check.backtest import Backtest, CheckedMerge
from cost_pipeline.render.check.entries import entries
from cost_pipeline.render.check.wording import headline
from cost_pipeline.render.formats.json import indented_json
from cost_pipeline.render.formats.markdown import one_line
from cost_pipeline.render.formats.terminal import paragraph, sections, text_table
from cost_pipeline.words import count

_VERDICTS = {"safe": "safe", "review": "to review", "blocked": "blocked", "error": "not checked"}
_SUBJECT_WIDTH, _PROBLEM_WIDTH, _CAUSES_SHOWN = 70, 400, 2
_LIMITS = (
    "Each commit was compiled against today's warehouse and judged by today's settings, with no "
    "catalog, no history of reads and no prices."
)


def backtest_json(backtest: Backtest) -> str:
    counts = Counter(merge.verdict for merge in backtest.merges)
    merges = [vars(merge) | {"verdict": merge.verdict} for merge in backtest.merges]
    verdicts = {verdict: counts[verdict] for verdict in _VERDICTS}
    return indented_json({"verdicts": verdicts} | vars(backtest) | {"merges": merges})


def backtest_text(backtest: Backtest) -> str:
    counts = Counter(merge.verdict for merge in backtest.merges)
    summary = ", ".join(f"{counts[v]} {words}" for v, words in _VERDICTS.items() if counts[v])
    noise = [[each.rule, str(each.merges), str(each.alone)] for each in backtest.noise]
    header = ["Not safe because of", "Merges", "As the only cause"]
    return sections(
        paragraph(
            f"The last {count(len(backtest.merges), 'merge')} of {backtest.branch}: {summary}."
        ),
        "\n".join(map(_merge, backtest.merges)),
        text_table([header, *noise], numbers=(1, 2)) if noise else "",
        _policy(backtest),
        paragraph(_LIMITS),
    )


def _merge(merge: CheckedMerge) -> str:
    subject = one_line(merge.subject)[:_SUBJECT_WIDTH]
    lines = [f"{merge.commit[:7]}  {merge.merged_at:%Y-%m-%d}  {merge.verdict:7}  {subject}"]
    if merge.report is None:
        lines.append(paragraph(one_line(merge.problem or "")[:_PROBLEM_WIDTH], 9))
    elif merge.verdict != "safe":
        causes = [entry for entry in entries(merge.report) if entry.is_urgent][:_CAUSES_SHOWN]
        said = [headline(merge.report), *(cause.lines[0].finding.message for cause in causes)]
        lines += [paragraph(text, 9) for text in said]
    return "\n".join(lines)


def _policy(backtest: Backtest) -> str:
    if not backtest.suggestions:
        return ""
    lines = [
        "If your team would not act on these, make them notes in cost-pipeline.yml:",
        "",
        "check:",
        "  severity:",
    ]
    for step in backtest.suggestions:
        lines += [f"    - {{rule: {rule}, severity: info}}" for rule in step.rules]
        lines[-1] += f"  # down to here, {step.safe} of {len(backtest.merges)} are safe"
    return "\n".join(lines)
