"""The form in which a target is learned, such as its logarithm, chosen by a quick trial."""

from dataclasses import replace

from hopstack.features.blocks import Blocks
from hopstack.models.cross_validation import cross_validate
from hopstack.models.histogram_trees import Shape
from hopstack.models.learners.forest import Forest
from hopstack.models.recipe import Recipe, Settings
from hopstack.models.training.run import Run
from hopstack.runtime.parallel.workers import HERE
from hopstack.targets.scales import scale_of
from hopstack.targets.target import Target

# Trees mind a long tail least, so the other form may be this much worse for them and still win.
_BENEFIT = 1.05
_SHAPE = Shape(leaves=64, least_leaf=2, columns=0.3, rows=0.7)


def in_best_form(blocks: Blocks, run: Run) -> Blocks:
    """The blocks, with their labels in the form that serves the metric best."""
    labels, perfect = blocks.labels, scale_of(run.metric).perfect
    if not (others := labels.target.alternatives(labels.train.values)):
        return blocks
    recipe, quick = Recipe(name="trees", fit=Forest.fit), replace(run, effort="quick", workers=HERE)

    settings: Settings = {"reads": blocks.overview(), "shape": _SHAPE}

    def formed(target: Target) -> Blocks:
        train, val = (replace(part, target=target) for part in (labels.train, labels.val))
        return blocks.supervised(replace(labels, train=train, val=val))

    def error(target: Target) -> float:
        tried = [*cross_validate(recipe, formed(target), settings, quick)]
        if not tried:
            return 0
        found = abs(perfect - tried[-1].rival(tried[-1].outputs, run.metric).score(run.metric))
        return found * (_BENEFIT if target is labels.target else 1)

    return formed(min([labels.target, *others], key=error))
