"""The report as one HTML file. Jinja writes what is read; scripts draw what is explored."""

import base64
import gzip
import hashlib
from decimal import Decimal
from pathlib import Path

import jinja2

from cost_pipeline.insights.dashboard import BILLED_DIRECTLY, UNITS_PER_CURRENCY, Dashboard
from cost_pipeline.money import format_money
from cost_pipeline.render.formats.json import compact_json
from cost_pipeline.render.insights.dashboard.helpers import template_helpers

_HERE = Path(__file__).parent
_STYLES = ("theme", "layout", "components")
_SCRIPTS = (
    "dom",
    "format",
    "state",
    "cube",
    "charts",
    "csv",
    "filters",
    "explore",
    "nodes",
    "main",
)


def dashboard_html(report: Dashboard) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(template_helpers(report))
    scripts = [
        _read("vendor/chart.umd.min.js"),
        '"use strict";\n' + "\n".join(_read(f"scripts/{name}.js") for name in _SCRIPTS),
    ]
    return templates.get_template("page.html").render(
        report=report,
        styles="\n".join(_read(f"styles/{name}.css") for name in _STYLES),
        scripts=scripts,
        script_hashes=[_base64(hashlib.sha256(text.encode()).digest()) for text in scripts],
        licence=_read("vendor/chart.js-LICENSE.md"),
        data=_packed(report),
    )


def _packed(report: Dashboard) -> str:
    """Compressed for size. As base 64, no name in it can end its element either."""
    data = {
        "currency": report.currency,
        "symbol": format_money(Decimal(0), report.currency).rstrip("0."),
        "billedDirectly": BILLED_DIRECTLY,
        "period": report.period,
        "settledUntil": report.settled_until,
        "units": UNITS_PER_CURRENCY,
        "cube": report.cube,
        "merges": report.merges,
        "steps": [{"subject": step.subject, "commit": step.commit} for step in report.why.steps],
    }
    return _base64(gzip.compress(compact_json(data), compresslevel=3, mtime=0))


def _read(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
