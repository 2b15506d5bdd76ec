"""What was asked and how good the answer is, in practical terms, for the page and the terminal."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hopstack.analysis.explain.comparison import advantage, constant_outputs
from hopstack.analysis.report.question import Question, events_in, question_of
from hopstack.analysis.report.subject import Subject
from hopstack.domains.temporal.past_outcomes import last_amounts
from hopstack.pipeline.explaining import sought_classes
from hopstack.runtime.messages import counted, note
from hopstack.schema.words import plural, singular
from hopstack.targets.categorical import Categorical
from hopstack.targets.classes import lopsided
from hopstack.targets.numbers import Numbers
from hopstack.targets.scales import amount, percent, scale_of, spelt
from hopstack.validation.estimate import mean_interval
from hopstack.validation.held_out import HeldOut

_OURS, _FEWEST_ON_TOP, _VERY_RARE = "This model", 20, 0.02
# Amounts are judged as a ranking if their largest tenth makes up more of the total than this.
_LONG_TAIL = 0.4
# A rival does about as well if it is within this part of the model's lead over the plainest.
_CLOSE = 0.1
_RIVALS = {
    "recency alone": "A simple rule (time since the last {event})",
    "as in the last period": "A simple rule (same as the last period)",
    "degree only": "A simple rule (number of links)",
    "features only": "A model without the links",
}
_PLAINLY = {"mae": "average error", "rmse": "typical error (RMSE)"}
_BEING = {"were": "being", "had": "having", "lacked": "lacking"}
Words = tuple[str, str, str]
# Of some held-out outputs: the places in `typical` that count, and a figure for each.
Figures = Callable[[HeldOut], tuple[np.ndarray, np.ndarray]]


class Result(NamedTuple):
    """`text` is the words around the model's figure and the last of the `figures`, the plainest."""

    text: Words
    measure: str
    figures: dict[str, float]
    low: float
    high: float
    is_share: bool = True
    more: str = ""
    sign: int = 1
    leads_clearly: bool = False
    where: str = ""

    def summary(self, tested: str) -> dict[str, Any]:
        before, between, after = self.text
        ours, *_, plain = self.figures.values()
        if self.sign * (ours - plain) <= 0:
            after += ", so the model did no better"
        elif not self.leads_clearly and self.low <= plain <= self.high:
            after += ", but that lead may be luck"
        own, other = map(self.shown, (ours, plain))
        return {
            "result": f"{before}{own}{between}, against {other} {after}.",
            "comparison": self._comparison(),
            "interval": f"The model’s figure is likely to be {self._range()}.",
            "detail": self.more.strip(),
            "tested": tested,
            "measure": self.measure,
            "low": self.low,
            "high": self.high,
            "full_bar": 1 if self.is_share else max(self.high, *self.figures.values()) or 1,
            "figures": [
                {"name": name, "value": value, "text": self.shown(value)}
                for name, value in self.figures.items()
            ],
        }

    def shown(self, value: float) -> str:
        return percent(value, int(0 < value < 0.1)) if self.is_share else amount(value, 3)

    def _range(self) -> str:
        """An end that is shown as ">99%" or "<0.1%" is itself a range."""
        low, high = self.shown(self.low), self.shown(self.high)
        if low[0] == ">":
            return f"over {low[1:]}"
        if high[0] == "<":
            return f"under {high[1:]}"
        low, high = "0%" if low[0] == "<" else low, "100%" if high[0] == ">" else high
        return f"about {low}" if low == high else f"between {low} and {high}"

    def _comparison(self) -> str:
        """With the strongest of the rivals, which stand between the model and the plainest."""
        (_, ours), *rivals, (_, plain) = self.figures.items()
        if not rivals:
            return ""
        name, theirs = max(rivals, key=lambda rival: self.sign * rival[1])
        if abs(ours - theirs) <= _CLOSE * abs(ours - plain):
            return f"{name} does about as well{self.where}, with {self.shown(theirs)}."
        way = "worse" if self.sign * (ours - theirs) > 0 else "better"
        doubt = ", but that gap may be luck" * (self.low <= theirs <= self.high)
        return f"{name} does {way}, with {self.shown(theirs)}{doubt}."


def headline(subject: Subject) -> dict[str, Any]:
    """As JSON values. Without held-out labels it has no `result`."""
    classes = sought_classes(subject.pipeline, subject.blocks)
    sought = classes[0] if len(classes) == 1 else None
    asked = question_of(subject.data, subject.summary["data"], sought)
    verb, _, state = asked.had.partition(" ")
    answer = (
        f"chance of {_BEING.get(verb)} {state}" if sought else f"chance of each {asked.quantity}"
    )
    found = _head(asked.noun, asked.text, asked.scope)
    found["answer"] = answer if classes else f"predicted {asked.quantity}"
    if not ((held_out := subject.held_out) and (estimate := subject.summary["estimate"])):
        return found
    trial, nouns = _Trial(subject, held_out, asked, estimate), found["nouns"]
    count, periods = estimate["labels"], estimate.get("periods")
    tested = f"It was tested on {count:,} known answers, each predicted without seeing it"
    if periods:
        tested = f"The test replayed {counted(len(periods), 'past period')}, predicting from only "
        tested += "what was known at the time"
    tested += (
        ", and weighted to resemble the unknown ones." if held_out.weights is not None else "."
    )
    # The estimate's own words know only of nodes and graphs.
    sample = re.sub(r"(?<= )(nodes|graphs)\b", lambda _: nouns, estimate["sample"]["text"])
    try:
        return found | trial.result(classes).summary(tested) | {"sample": sample}
    except Exception as error:  # It must not cost the fit.
        note("warning", f"The result could not be put in practical terms ({error!r}).")
        return found


def link_headline(data: dict[str, Any], estimate: dict[str, Any], repeats: bool) -> dict[str, Any]:
    time = data["time"]
    source, targets, top = data["sources"]["noun"], data["targets"]["plural"], estimate["top"]
    ahead = f" for the next {time['horizon']}" if time and time["horizon"] else ""
    others, as_of = "other " * data["one_type"], f", as of {time['at']}" if time else ""
    links = counted(data["links"], "distinct link" if time else "link")
    found = _head(
        source,
        f"Which {others}{targets} should be recommended to each {source}{ahead}?",
        f"The model learned from {links} of {data['sources']['count']:,} "
        f"{plural(source)} to {data['targets']['count']:,} {targets}{as_of}.",
    )
    if estimate["value"] is None:
        return found
    rivals = {k: v for k, v in estimate["baselines"].items() if v is not None and k != "trees"}
    names = sorted(rivals, key=lambda name: (name == "popularity", -rivals[name]))
    own = "links" if data["one_type"] else targets
    lead, whole = f"When some of each {source}’s {own} were hidden", " of them"
    if time:
        lead = "Tested on past periods"
        whole = f" of the {'new ' * (not repeats)}{targets} that each {source} went on to have"
    by = {name: name.replace("targets", targets) for name in names}
    return found | Result(
        (
            f"{lead}, a list of {top} recommendations found ",
            whole,
            f"by {by[names[-1]]} alone",
        ),
        f"Share of the hidden {own} that {top} recommendations found",
        {_OURS: estimate["value"]} | {f"A simple rule ({by[k]})": rivals[k] for k in names},
        estimate["low"],
        estimate["high"],
    ).summary(f"For the test, {estimate['labels']:,} of the links were hidden from the model.")


def _head(noun: str, question: str, scope: str) -> dict[str, Any]:
    nouns = {"noun": noun, "nouns": plural(noun)}
    return nouns | {
        "question": question,
        "scope": scope,
        "answer": "chance that one recommendation is taken up",
        "result": None,
    }


@dataclass(frozen=True, eq=False)
class _Trial:
    """Each kind of result is the mean of a figure over some of the held-out rows."""

    subject: Subject
    held_out: HeldOut
    asked: Question
    estimate: dict[str, Any]

    def result(self, classes: list[str]) -> Result:
        target, truth = self.held_out.examples.target, self._truth
        if not target.sampled:
            return self._found()
        if not isinstance(target, Categorical):
            largest = np.sort(truth[:, 0])[-len(truth) // 10 :]
            is_tailed = truth.min() >= 0 and largest.sum() > _LONG_TAIL * truth.sum()
            return self._ranked([0], "") if is_tailed else self._errors()
        if target.multilabel or len(classes) == 1:
            return self._ranked([target.names.index(name) for name in classes], self.asked.had)
        if lopsided(counts := truth.sum(axis=0)):
            had = f"had another {self.asked.quantity} than “{target.names[counts.argmax()]}”"
            return self._ranked([int(counts.argmax())], had, lacking=True)
        return self._right()

    def _ranked(self, columns: list[int], had: str, lacking: bool = False) -> Result:
        held, typical = self.held_out.examples, self.held_out.typical
        truth = 1 - self._truth if lacking else self._truth
        seen = np.broadcast_to(held.target.observed(held.values[typical]), truth.shape)
        rate = float((every := truth[:, columns][seen[:, columns]]).mean())
        shares = (0.01, 0.1) if had and rate < _VERY_RARE else (0.1,)
        share = next((k for k in shares if k * len(held) >= _FEWEST_ON_TOP), 0.25)
        # Chance breaks the ties, since the order of the rows may follow their labels.
        mixed = np.random.default_rng(0).permutation(len(typical))
        periods = [mixed[self._periods[mixed] == k] for k in np.unique(self._periods)]

        def on_top(held_out: HeldOut) -> tuple[np.ndarray, np.ndarray]:
            scores, tops = held_out.outputs[typical] * (1 if lacking else -1), []
            for k, rows in ((k, rows[seen[rows, k]]) for k in columns for rows in periods):
                rows = rows[np.argsort(scores[rows, k], kind="stable")]
                tops.append((rows := rows[: int(np.ceil(share * len(rows)))], truth[rows, k]))
            return np.concatenate([k for k, _ in tops]), np.concatenate([k for _, k in tops])

        nouns, each = plural(self.asked.noun), " for a label" * (len(columns) > 1)
        first = f"{share:.0%} of {nouns} that the model rated {'most likely' if had else 'highest'}"
        text = f"Of the {first}{each}, ", f" {had}", f"of all {nouns}"
        if not had:
            text = f"The {first} turned out to average ", "", f"for all {nouns}"
        measure = f"Share that {had}" if had else "Actual average"
        found = self._mean(text, f"{measure}, in the top {share:.0%} picked by", on_top, bool(had))
        caught = float(on_top(self.held_out)[1].sum() / (every.sum() or 1))
        whole = f"all that {had}" if had else "the total"
        more = f" The top {share:.0%} made up {percent(caught)} of {whole}."
        more = self._overall(f"Judged on all {nouns} and not only the top") + more * bool(
            caught > 3 * share
        )
        if not had:
            more += (
                f" Its predictions were off by {amount(self.held_out.score('mae'), 3)} on average."
            )
        figures = found.figures | {"Picking at random": rate}
        return found._replace(figures=figures, more=more, where=" at the top of the list")

    def _overall(self, lead: str) -> str:
        """The practical figure may not tell two models apart where the fit's metric does."""
        if not self._rivals:
            return ""
        metric, held_out = self.estimate["metric"], self.held_out
        name, rival = max(self._rivals.items(), key=lambda each: each[1].merit(metric))
        both = held_out, rival
        way = ("not reliably different from", "reliably better than", "reliably worse than")
        for decimals in range(3):  # As few as tell the two apart.
            ours, theirs = (scale_of(metric).shown(k.score(metric), decimals) for k in both)
            if ours != theirs:
                break
        other = "the rule" if "rule" in name else "one without the links"
        found = advantage(metric, held_out, rival)
        verdict = f", so {other} may be enough" * (found < 1)
        return (
            f"{lead}, the model is {way[found]} {other}: its "
            f"{_PLAINLY.get(metric) or spelt(metric)} is {ours}, against {theirs}{verdict}."
        )

    def _right(self) -> Result:
        def right(held_out: HeldOut) -> np.ndarray:
            return held_out.examples.target.decide(held_out.outputs) == held_out.examples.values

        name, nouns = self.asked.quantity, plural(self.asked.noun)
        text = (
            "",
            f" of the {nouns} got the right {name}",
            f"by always guessing the commonest {name}",
        )
        return self._of_all(text, f"Share with the right {name}", right, "accuracy", "commonest")

    def _errors(self) -> Result:
        def errors(held_out: HeldOut) -> np.ndarray:
            held = held_out.examples
            return np.abs(held.target.decide(held_out.outputs) - held.values)

        lead = f"The predicted {self.asked.quantity} was off by "
        text = lead, " on average", "by always guessing the median"
        found = self._of_all(text, "Average error, where less is better", errors, "mae", "median")
        is_squared = self.estimate["metric"] in ("r2", "rmse")
        return found._replace(more=self._overall("If large errors count for more") * is_squared)

    def _found(self) -> Result:
        size = float(self.held_out.outputs[:, 2].mean())
        depth = int(min(10 ** max(round(np.log10(size / 100)), 1), size // 4 + 1))
        first, rows = f"first {depth:,} of the list", self.held_out.typical
        found = self._mean(
            (f"When known positives were hidden, the {first} held ", " of them", "by chance"),
            f"Share of the hidden positives in the {first}",
            lambda held_out: (np.arange(len(rows)), held_out.outputs[rows, 1] < depth),
        )
        return found._replace(figures=found.figures | {"Picking at random": depth / (size + 1)})

    def _of_all(
        self,
        text: Words,
        measure: str,
        of: Callable[[HeldOut], np.ndarray],
        metric: str,
        plain: str,
    ) -> Result:
        """The estimate stands if it is of the same metric, since it allows for more."""
        held_out, rows, estimate = self.held_out, self.held_out.typical, self.estimate
        is_share = metric == "accuracy"
        found = self._mean(text, measure, lambda k: (np.arange(len(rows)), of(k)[rows]), is_share)
        if estimate["metric"] == metric:
            figures = found.figures | {_OURS: estimate["value"]}
            found = found._replace(figures=figures, low=estimate["low"], high=estimate["high"])
        constant = held_out.rival(np.asarray(constant_outputs(held_out, metric)), metric)
        figures = found.figures | {f"Guessing the {plain}": constant.score(metric)}
        # The interval is wide where the periods differ, even if the model leads in each.
        is_clear = advantage(metric, held_out, constant) > 0
        return found._replace(figures=figures, sign=scale_of(metric).sign, leads_clearly=is_clear)

    def _mean(self, text: Words, measure: str, of: Figures, is_share: bool = True) -> Result:
        places, values = of(self.held_out)
        values = values.astype(float)
        worth, periods = self.held_out.worth(values, places), self._periods[places]
        figures = {_OURS: float(values.mean())}
        figures |= {name: float(of(rival)[1].mean()) for name, rival in self._rivals.items()}
        interval = mean_interval(values, worth, periods, is_share)
        return Result(text, measure, figures, *interval, is_share)

    @cached_property
    def _rivals(self) -> dict[str, HeldOut]:
        held_out, metric = self.held_out, self.estimate["metric"]
        rivals = {
            k: held_out.rival(v, metric) for k, v in held_out.baselines.items() if k in _RIVALS
        }
        if self.subject.inputs.entities.level == "graphs":  # Their links are their structure.
            rivals.pop("features only", None)
        rule, dated = self.estimate.get("plain_rule"), self.subject.data.task.dated
        if rule and dated is not None and rule["name"] not in rivals:
            last = last_amounts(dated)[held_out.examples.rows]
            rivals[rule["name"]] = replace(held_out.decided_by(Numbers()), outputs=last)
        event = singular(events_in(self.subject.data))
        return {_RIVALS[name].format(event=event): rival for name, rival in rivals.items()}

    @cached_property
    def _truth(self) -> np.ndarray:
        held = self.held_out.examples.take(self.held_out.typical)
        return held.values[:, None] if isinstance(held.target, Numbers) else held.matrix()

    @cached_property
    def _periods(self) -> np.ndarray:
        """Of each place in `typical`. A list is ranked within its period."""
        rows, sizes = self.held_out.examples.rows, self.estimate.get("periods", ())
        ranks = np.argsort(np.argsort(self.subject.inputs.entities.cohorts[rows], kind="stable"))
        ends = np.cumsum([each["labels"] for each in sizes])
        return np.searchsorted(ends, ranks, "right")[self.held_out.typical]
