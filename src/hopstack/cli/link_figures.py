"""Results about links in words, for the terminal."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hopstack.cli.figures import with_error, with_interval
from hopstack.cli.terminal import Lines, percent
from hopstack.runtime.messages import counted, listed
from hopstack.targets.scales import amount

Found = dict[str, Any]
Rows = Iterator[tuple[str, str]]

_FOR, _AGAINST = 5, 2


def fit_rows(summary: Found, out: Path) -> Lines:
    fitted = f"{summary['details']['chosen']}, fitted in {summary['seconds']['fit']:.1f} s"
    return [
        *_data_rows(summary["data"]),
        ("Model", fitted),
        *_estimate_rows(summary["estimate"], summary),
        *written_rows(summary),
        ("Results", str(out / "predictions.csv")),
        *([("Report", str(out / summary["report"]))] if summary["report"] else ()),
    ]


def _data_rows(data: Found) -> Rows:
    sources, targets = ("{count:,} {plural}".format(**data[k]) for k in ("sources", "targets"))
    ends = f"among {sources}" if data["one_type"] else f"from {sources} to {targets}"
    kind = "directed link" if data["one_type"] and data["directed"] else "link"
    yield "Data", f"{counted(data['links'], kind)} {ends}"
    if data["evidence"]:
        yield "", f"with {listed(each['name'] for each in data['evidence'])} as evidence"
    if time := data["time"]:
        ahead = "the {horizon} from {at}" if time["horizon"] else "the time from {at}"
        yield "Time", ("{first} to {last}; the links of " + ahead + " are predicted").format(**time)


def _estimate_rows(estimate: Found, summary: Found) -> Rows:
    if estimate["value"] is None:
        yield "Expected", "unknown, since no links could be held out"
        return
    yield "Expected", f"recall@{estimate['top']} {with_interval('recall', estimate)}"
    rivals = {k: v for k, v in estimate["baselines"].items() if k != summary["details"]["chosen"]}
    yield "", ", ".join(f"{k} {percent(v)}" for k, v in reversed(rivals.items()) if v is not None)
    yield "", f"estimated on {estimate['method']}, against all targets"
    if len(periods := estimate["by_date"]) > 1:
        yield "By date", ", ".join(f"{each['time']} {percent(each['value'])}" for each in periods)
    if estimate["new_sources"] or estimate["new_targets"]:
        sources, targets = (summary["data"][k]["plural"] for k in ("sources", "targets"))
        new = f"{percent(estimate['new_sources'] or 0)} of the active {sources}"
        if estimate["value_new"] is not None:
            new += f" (recall {percent(estimate['value_new'])})"
        yield "New", f"{new}; {percent(estimate['new_targets'])} of links led to new {targets}"
    if summary["pairs"] and (area := estimate["pairs"]["roc_auc"]) is not None:
        yield "ROC AUC", f"{percent(area)} against {estimate['pairs']['negatives']}"


def written_rows(written: Found) -> Rows:
    if lists := written["lists"]:
        offered = f"{counted(lists['targets'], 'target')} ({percent(lists['coverage'])} of all)"
        yield (
            "Lists",
            f"the top {lists['top']} for {counted(lists['sources'], 'source')}, from {offered}",
        )
    if pairs := written["pairs"]:
        unknown = f"; {pairs['unknown']:,} with an unknown id" if pairs["unknown"] else ""
        yield "Pairs", f"{pairs['rows'] - pairs['unknown']:,} scored{unknown}"


def evaluation_rows(result: Found) -> Lines:
    runs, scores = result["runs"], result["scores"]
    names = {"recall": "recall", "ndcg": "NDCG", "map": "MAP", "hit_rate": "hit rate"}
    rivals = {name: found for name, found in result["baselines"].items() if name != "trees"}
    rows = [
        ("Split", f"{result['split']} ({counted(runs[0]['links'], 'test link')} in the first run)"),
        ("Runs", f"{len(runs)}, in {sum(run['seconds'] for run in runs):.1f} s"),
        *(
            (f"{name}@{result['top']}", with_error("recall", scores[k]))
            for k, name in names.items()
        ),
        *(
            (name.capitalize(), f"recall {with_error('recall', found)}")
            for name, found in rivals.items()
        ),
    ]
    if "roc_auc" in scores:
        rows.append(("ROC AUC", f"{with_error('roc-auc', scores['roc_auc'])} against random pairs"))
    return rows


def inspection_rows(data: Found) -> Rows:
    yield from _data_rows(data)
    if data["rows"] > data["links"] or data["weighted"]:
        yield "Rows", f"{data['rows']:,}" + ", weighted" * data["weighted"]
    for end in ("sources", "targets")[: 1 + data["directed"]]:
        side = data[end]
        spread = "{min:,} to {max:,} links each, median {median:,g}".format(**side["degrees"])
        yield end.capitalize(), f"{spread}; {side['without_links']:,} with none"


def explanation_rows(found: Found) -> Lines:
    nouns, totals = found["nouns"], found["totals"]
    place = f"rank {found['rank']}" if found["rank"] else "not in its list"
    rows = [("Link", f"{nouns['source']} {found['id']} to {nouns['target']} {found['target']}")]
    rows += [("As of", found["time"])] if "time" in found else []
    rows.append(("Score", f"{percent(found['score'])}, {place}"))
    if found["known"]:
        dated = f"linked {counted(found['known'], 'time')}, last on {found.get('latest')}"
        rows.append(("Before", dated if "time" in found else "They are linked already."))
    if found["shared"]:
        rows.append(
            ("Shared", f"{counted(totals['shared'], 'neighbour')}: {_some(found, 'shared')}")
        )
    elif found["similar"]:
        others = f"Those who link to {found['target']} also link to these of {found['id']}'s"
        rows.append(("Goes with", f"{others}: {_some(found, 'similar')}"))
    features = found["features"]
    shown = [each for each in features if each["effect"] > 0][:_FOR]
    shown += [each for each in features if each["effect"] < 0][:_AGAINST]
    lines = [f"{e['effect']:+5.2f}  {e['feature']} ({amount(e['value'], 3)})" for e in shown]
    if lines:
        rows += [
            ("", ""),
            ("Reasons", "How far each moves the log odds, from a usual candidate's."),
        ]
    return [*rows, *(("", line) for line in lines)]


def _some(found: Found, kind: str) -> str:
    more = found["totals"][kind] - _FOR
    return ", ".join(found[kind][:_FOR]) + f" and {more:,} more" * (more > 0)
