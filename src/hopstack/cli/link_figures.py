"""Results about links in words, for the terminal."""

from collections.abc import Iterator
from typing import Any

from hopstack.cli.figures import with_error, with_interval
from hopstack.cli.terminal import percent
from hopstack.runtime.messages import counted, listed
from hopstack.schema.words import plural

Found = dict[str, Any]
Rows = Iterator[tuple[str, str]]

_NAMED, _ENDS = 5, {"source": "id", "target": "target"}


def link_rows(summary: Found) -> Rows:
    yield from _data_rows(summary["data"])
    yield "Model", f"{summary['details']['chosen']}, fitted in {summary['seconds']['fit']:.1f} s"
    yield from _estimate_rows(summary["estimate"], summary)
    yield from written_rows(summary, *(summary["data"][k]["noun"] for k in ("sources", "targets")))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def _data_rows(data: Found) -> Rows:
    sources, targets = (_counted(data[k]["count"], data[k]["noun"]) for k in ("sources", "targets"))
    ends = f"among {sources}" if data["one_type"] else f"from {sources} to {targets}"
    kind = "directed link" if data["one_type"] and data["directed"] else "link"
    yield "Data", f"{counted(data['links'], kind)} {ends}"
    if data["evidence"]:
        yield "", f"with {listed(each['name'] for each in data['evidence'])} as evidence"
    if time := data["time"]:
        ahead = "; the links of the {horizon} from {at} are predicted" * bool(time["horizon"])
        yield "Time", ("{first} to {last}" + ahead).format(**time)


def _estimate_rows(estimate: Found, summary: Found) -> Rows:
    if estimate["value"] is None:
        yield "Expected", "unknown, since no links could be held out"
        return
    yield "Expected", f"recall@{estimate['top']} {with_interval('recall', estimate)}"
    rivals = {k: v for k, v in estimate["baselines"].items() if k != summary["details"]["chosen"]}
    others = (f"{k} {percent(v)}" for k, v in reversed(rivals.items()) if v is not None)
    yield "", f"compared with {', '.join(others)}"
    yield "", f"estimated on {estimate['method']}, with all targets as candidates"
    if len(periods := estimate["by_date"]) > 1:
        yield "By date", ", ".join(f"{each['time']} {percent(each['value'])}" for each in periods)
    sources, targets = (summary["data"][k]["plural"] for k in ("sources", "targets"))
    if share := estimate["new_sources"]:
        found = f"{percent(share)} of the {sources} tested had no link before"
        yield "New", f"{found}, and their recall is {percent(estimate['value_new'])}"
    if share := estimate["new_targets"]:
        found = f"{percent(share)} of the links tested led to {targets} that had none before"
        yield "New" * (not estimate["new_sources"]), found
    if summary["pairs"] and (area := estimate["pairs"]["roc_auc"]) is not None:
        yield "ROC AUC", f"{percent(area)} against {estimate['pairs']['negatives']}"


def written_rows(written: Found, source: str, target: str) -> Rows:
    if lists := written["lists"]:
        whom = _counted(lists["sources"], source)
        offered = f"{_counted(lists['targets'], target)} ({percent(lists['coverage'])} of all)"
        yield "Lists", f"the top {lists['top']} for {whom}, which together offer {offered}"
    if pairs := written["pairs"]:
        unknown = f"; {pairs['unknown']:,} with an unknown id" if pairs["unknown"] else ""
        yield "Pairs", f"{pairs['rows'] - pairs['unknown']:,} scored{unknown}"


def evaluation_rows(result: Found) -> Rows:
    scores, top = result["scores"], result["top"]
    for key, name in {"recall": "recall", "ndcg": "NDCG", "map": "MAP"}.items():
        yield f"{name}@{top}", with_error(key, scores[key])
    for name, found in reversed(result["baselines"].items()):
        yield name.capitalize(), f"recall@{top} {with_error('recall', found)}"
    if scores["roc-auc"]:
        yield "ROC AUC", f"{with_error('roc-auc', scores['roc-auc'])} against random pairs"


def inspection_rows(data: Found) -> Rows:
    yield from _data_rows(data)
    if data["rows"] > data["links"] or data["weighted"]:
        yield "Rows", f"{data['rows']:,}" + ", weighted" * data["weighted"]
    for end in ("sources", "targets")[: 1 + data["directed"]]:
        side = data[end]
        spread = "{min:,} to {max:,} links each, median {median:,g}".format(**side["degrees"])
        yield end.capitalize(), f"{spread}; {side['without_links']:,} with none"


def explanation_rows(found: Found) -> Rows:
    source, target = (f"{found['nouns'][k]} {found[v]}" for k, v in _ENDS.items())
    yield "Link", f"{source} to {target}"
    yield from [("As of", found["time"])] if "time" in found else ()
    place = f"rank {found['rank']}" if found["rank"] else f"not in the list for {source}"
    yield "Score", f"{percent(found['score'])}, {place}"
    if found["known"]:
        dated = f"linked {counted(found['known'], 'time')}, last on {found.get('latest')}"
        yield "Before", dated if "time" in found else "They are linked already."
    kind = "shared" if found["shared"] else "similar"
    more = found["totals"][kind] - _NAMED
    some = ", ".join(found[kind][:_NAMED]) + f" and {more:,} more" * (more > 0)
    if found["shared"]:
        yield "Shared", f"{counted(found['totals'][kind], 'neighbour')}: {some}"
    elif some:
        yield "Goes with", f"{some}, which {source} is already linked to"
