"""The page in headless Chromium."""

import os
import shutil

import generated
import numpy as np
import polars as pl
import pytest

from hopstack import Graph
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.workflows.fit import fit_to_folder

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CLASSES = ["<script>", "$x$", "</text></svg><b>" + "long" * 30]
SMALLEST_TEXT = """() => {
    const sizes = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const element = walker.currentNode.parentElement;
        if (!walker.currentNode.data.trim() || !element.getClientRects().length) continue;
        const scale = element.getScreenCTM ? element.getScreenCTM().a : 1;
        sizes.push(scale * parseFloat(getComputedStyle(element).fontSize));
    }
    return Math.min(...sizes);
}"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs chromium on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        # Playwright drops the sandbox unless told otherwise, and only root needs that.
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield playwright.chromium.launch(
            executable_path=path, args=OFFLINE, chromium_sandbox=not is_root
        )


@pytest.fixture(scope="module", params=["auto", "gcn"])
def address(request, tmp_path_factory):
    """A report in which the ids, the classes and the columns' names all look like markup."""
    adjacency, features, _ = generated.communities()
    ids = np.array([f"<img src=x{k}>" for k in range(90)])
    labels = [CLASSES[k % 3] for k in (1, *range(1, 45))] + [None] * 45
    columns = {f"<i>{{{{ {k} }}}}": column for k, column in enumerate(features.T)}
    nodes = pl.DataFrame({"id": ids, "</title><script>": labels, "<hr>": "same"} | columns)
    edges = pl.DataFrame(dict(zip(("source", "target"), ids[[*adjacency.nonzero()]], strict=True)))
    graph = Graph.from_frames(edges, nodes, label="</title><script>")
    settings = {"epochs": 20} if request.param == "gcn" else None
    plan = Plan.of(graph, request.param, settings=settings, effort="quick", cross_validate=True)
    out = tmp_path_factory.mktemp("report")
    fit_to_folder(plan, graph, Workspace(), out)
    return (out / "report.html").as_uri()


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


def test_it_loads_without_an_error_or_a_request(page, address):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto(address)
    assert requests == [address]
    assert complaints == []
    assert page.locator("h1").inner_text() == "What is each node’s </title><script>?"


def test_the_first_screen_fits_a_laptop_and_the_rest_unfolds_in_print(page, address):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(address)
    assert page.locator("#first .cards figure").count()
    assert page.evaluate("document.querySelector('#first').getBoundingClientRect().bottom") <= 800
    shows = "document.querySelector('#map figure').checkVisibility()"
    assert not page.evaluate(shows)
    page.emulate_media(media="print")
    assert page.evaluate(shows)


def test_users_text_shows_as_text(page, address):
    page.goto(address)
    assert page.locator("script, img, hr").count() == 0
    assert page.title() == "What is each node’s </title><script>?"
    for place in ("#classes .rows", ".confusion", ".legend", ".map > svg"):
        assert {"<script>", "$x$"} <= set(page.locator(f"{place} *").all_text_contents())
    assert "<img src=x0>" in page.locator("#suspects").text_content()
    assert "<i>{{ 0 }}" in page.locator("#data").text_content()


@pytest.mark.parametrize("width", [360, 1280])
def test_it_fits_the_screen_and_its_text_can_be_read(page, address, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(SMALLEST_TEXT) >= 11
