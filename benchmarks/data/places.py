"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE, BENCHMARKS = ROOT / "src", ROOT / "benchmarks"
RESULTS = BENCHMARKS / "results"
DATA = Path(os.environ.get("HOPSTACK_DATA", ".")).resolve()
TABLES, MOLECULES = DATA / "tables", DATA / "molecules"
