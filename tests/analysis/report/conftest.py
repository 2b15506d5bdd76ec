import html
import re
from types import SimpleNamespace

import pytest

from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.workflows.fit import fit_to_folder


@pytest.fixture
def report(tmp_path):
    """Fit into a folder. Gives the summary, the page's path, and each section's plain text."""

    def report(name, data, cross_validate=True):
        settings = None if name in ("auto", "label-propagation") else {"epochs": 10}
        plan = Plan.of(data, name, settings=settings, effort="quick", cross_validate=cross_validate)
        summary = fit_to_folder(plan, data, Workspace(), tmp_path)
        assert summary["report"] == "report.html", summary["notes"]
        source = (tmp_path / "report.html").read_text(encoding="utf-8")
        found = re.findall(
            r'<(?:section|header) id="(\w+)">(.*?)</(?:section|header)>', source, re.S
        )
        text = {
            name: " ".join(html.unescape(re.sub("<[^>]*>", " ", part)).split())
            for name, part in found
        }
        path = tmp_path / "report.html"
        return SimpleNamespace(summary=summary, path=path, source=source, text=text)

    return report
