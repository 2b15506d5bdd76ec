"""What the folder of every fit has: summary.json, and a report that may fail without harm."""

import json
import platform
import time
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hopstack.runtime.messages import collecting_notes, note
from hopstack.runtime.store.writing import whole_folder

SUMMARY, SUMMARY_VERSION = "summary.json", 1
_PACKAGES = ("hopstack", "torch", "numpy", "scipy", "scikit-learn", "lightgbm", "polars")


def versions(*more: str) -> dict[str, str]:
    return {"python": platform.python_version()} | {p: version(p) for p in (*_PACKAGES, *more)}


def as_json(summary: dict[str, Any]) -> bytes:
    return (json.dumps(summary, indent=2, ensure_ascii=False) + "\n").encode()


def with_report(summary: dict[str, Any], render: Callable[[], str], out: Path) -> dict[str, Any]:
    """Write report.html, and the summary again to say so.

    The results have landed first, so that not even a crash while drawing can cost them.
    """
    start = time.perf_counter()
    try:
        with collecting_notes() as notes:
            page = render()
        said = summary["notes"]
        final = summary | {
            "notes": said + [each for each in map(asdict, notes) if each not in said],
            "seconds": summary["seconds"] | {"report": round(time.perf_counter() - start, 2)},
            "report": "report.html",
        }
        with whole_folder(out, results=(), only_beside={SUMMARY: as_json(summary)}) as staging:
            (staging / "report.html").write_text(page, encoding="utf-8")
            (staging / SUMMARY).write_bytes(as_json(final))
    except Exception as error:
        note(
            "warning", f"The report could not be made ({error!r}). The other results are complete."
        )
        return summary
    return final
