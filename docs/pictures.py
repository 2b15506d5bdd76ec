"""Take the pictures of the report again: python docs/pictures.py. It needs Chromium."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parent
FITS = {
    "report.png": '--events store/orders.csv --outcome "count(*) = 0" --horizon 60d --active 90d',
    "tutorial-report.png": "--edges club/edges.csv --nodes club/nodes.csv --label interest",
}

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1100, "height": 900})
    for name, flags in FITS.items():
        out = Path(folder, Path(name).stem)
        fit = [sys.executable, "-m", "hopstack", "fit", *shlex.split(flags), "--out", out]
        subprocess.run(fit, cwd=DOCS.parent / "examples/data", check=True)
        page.goto((out / "report.html").as_uri())
        height = page.get_by_text("Details for the analyst").bounding_box()["y"] - 10
        page.screenshot(path=DOCS / name, clip={"x": 0, "y": 0, "width": 1100, "height": height})
