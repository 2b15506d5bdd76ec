"""How the model scored beside simpler ones, and whether the graph helped."""

from typing import NamedTuple

from hopstack.analysis.explain.comparison import advantage, constant_outputs, linear_on_features
from hopstack.analysis.report.subject import Subject
from hopstack.targets.scales import scale_of, spelt
from hopstack.validation.held_out import HeldOut

_CONSTANT, _DEGREE = "Always the same answer", "Degree only"
_OUTCOMES = {
    1: "The {} helped.",
    0: "The {} made no clear difference.",
    -1: "The {} did not help.",
}
_NOTICEABLE = 0.02


class Verdict(NamedTuple):
    """`rivals` holds simpler models' scores on the same held-out labels."""

    lead: str
    rest: str
    rivals: dict[str, float]


def verdict(subject: Subject, held_out: HeldOut) -> Verdict:
    rivals, metric = _rivals(subject, held_out), subject.summary["metric"]
    scores = {name: rival.score(metric) for name, rival in rivals.items()}
    if rule := subject.summary["estimate"].get("plain_rule"):
        scores = {rule["name"].capitalize(): rule["value"]} | scores
    remark = _on_degree if _DEGREE in rivals else _on_the_graph
    return Verdict(*remark(subject, held_out, rivals), scores)


def _rivals(subject: Subject, held_out: HeldOut) -> dict[str, HeldOut]:
    rivals = {name.capitalize(): answers for name, answers in held_out.baselines.items()}
    if (
        subject.target.sampled
        and "Features only" not in rivals
        and subject.inputs.features.shape[1]
        and not subject.pipeline.plan.dated
    ):
        scores = linear_on_features(subject.blocks, held_out)
        rivals = {"Linear, features only": scores} | rivals
    metric = subject.summary["metric"]
    if (constant := constant_outputs(held_out, metric)) is not None:
        rivals[_CONSTANT] = constant
    return {name: held_out.rival(outputs, metric) for name, outputs in rivals.items()}


def _on_degree(subject: Subject, held_out: HeldOut, rivals: dict[str, HeldOut]) -> tuple[str, str]:
    metric = subject.summary["metric"]
    lead = {1: "better than", 0: "not clearly better than", -1: "worse than"}
    outcome = lead[advantage(metric, held_out, rivals[_DEGREE])]
    theirs = scale_of(metric).shown(rivals[_DEGREE].score(metric))
    return (f"That is {outcome} ranking by degree alone,", f"which gives {theirs}.")


def _on_the_graph(
    subject: Subject, held_out: HeldOut, rivals: dict[str, HeldOut]
) -> tuple[str, str]:
    dated = subject.pipeline.plan.dated
    if not (dated or subject.inputs.reach.adjacency.nnz):
        return ("There are no edges,", "so the answers come from the features alone.")
    if subject.summary["model"] == "mlp":
        return ("This model does not read the edges.", "Fit auto to see if they help.")
    beginnings = {
        "Features only": "From the features alone",
        "Linear, features only": "With a linear model on the features alone",
        _CONSTANT: "With one answer for all"
        if dated
        else "There are no features, and with one answer for all",
    }
    name, metric = next(name for name in beginnings if name in rivals), subject.summary["metric"]
    scale, theirs, ours = scale_of(metric), rivals[name].score(metric), held_out.score(metric)
    outcome = advantage(metric, held_out, rivals[name])
    unproven = not outcome and scale.sign * (ours - theirs) >= _NOTICEABLE * (
        scale.perfect or theirs
    )
    figures = f"{scale.shown(theirs, 0)} instead of {scale.shown(ours, 0)}"
    lead = "The {} seems to have helped, but it may be chance." if unproven else _OUTCOMES[outcome]
    return (
        lead.format("history" if dated else "graph"),
        f"{beginnings[name]}, {spelt(metric)} is {figures}.",
    )
