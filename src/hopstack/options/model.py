"""The options that say which model to train, how, and where."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hopstack.options.declare import section

_model, _queue, _links, _resources = map(section, ("Model", "Queue", "Links", "Resources"))


@dataclass(eq=False, repr=False, kw_only=True)
class DeviceOptions:
    device: str = _model("auto", "NAME", "Where networks run: auto, cpu or cuda.")


@dataclass(eq=False, repr=False, kw_only=True)
class RayOptions:
    ray: str | None = _resources(
        None,
        "ADDRESS",
        "Run on the Ray cluster at HOST:PORT, on this machine's (auto), or on a new one (local).",
    )


@dataclass(eq=False, repr=False, kw_only=True)
class SeedOptions:
    random_state: int | None = _model(0, "N", "The same seed gives the same result on a CPU.", int)


@dataclass(eq=False, repr=False, kw_only=True)
class EffortOptions(SeedOptions):
    effort: str = _model(
        "standard",
        "LEVEL",
        "quick, standard or thorough: how many models auto tries, and on how many folds.",
    )


@dataclass(eq=False, repr=False, kw_only=True)
class ModelOptions(EffortOptions):
    model: str = _model(
        "auto",
        "NAME",
        "auto, snowball, linear-snowball, krylov, fb-gcn, fb-sage, fb-snowball or fb-gin. "
        "Baselines: gcn, sage, gin, cheb, gat, mlp, label-propagation.",
        kw_only=False,
    )
    settings: Mapping[str, Any] | None = _model(
        None, "KEY=VALUE", "Change one of the model's settings, such as its width.", repeats=True
    )
    metric: str | None = _model(
        None,
        "NAME",
        "The metric used to choose the model and to report its score: accuracy, "
        "balanced-accuracy, macro-f1, micro-f1, roc-auc or pr-auc for classes, and r2, mae or "
        "rmse for numbers. The default is accuracy for classes, pr-auc if one class has over 90% "
        "of the labels, micro-f1 for several labels per row, and r2 for numbers.",
    )


@dataclass(eq=False, repr=False, kw_only=True)
class QueueOptions:
    positive: Any = _queue(None, "CLASS", "Rank the rows by their probability of this class.")
    flag_top: int | None = _queue(None, "N", "Flag this many of the most likely rows.", int)
    flag_precision: float | None = _queue(
        None, "P", "Flag as many rows as possible at this precision, such as 0.8.", float
    )


@dataclass(eq=False, repr=False, kw_only=True)
class ClassOptions(QueueOptions):
    class_shares: Any = _model(
        None, "SHARES", "Each class's true share of all rows, as in a=0.7,b=0.3 or in class order."
    )


@dataclass(eq=False, repr=False, kw_only=True)
class FitOptions(ClassOptions, ModelOptions):
    """All that decides the result of a fit."""


@dataclass(eq=False, repr=False, kw_only=True)
class TopOptions:
    top: int | None = _links(
        None,
        "K",
        "How many links to predict for each source. By default 10, or as in the fit.",
        int,
        least=1,
    )


@dataclass(eq=False, repr=False, kw_only=True)
class RelationOptions:
    relation: str | None = _links(
        None, "NAME", "The edge type, or the table of a database, to predict, if not the first."
    )


@dataclass(eq=False, repr=False, kw_only=True)
class LinkOptions(RelationOptions, TopOptions):
    """With `EffortOptions`, all that decides the result of a fit of links."""

    repeats: Any = _links(
        None,
        "yes|no",
        "Whether a known link may be predicted again. By default, only if links often repeat in "
        "the dated history.",
    )


@dataclass(eq=False, repr=False, kw_only=True)
class PairOptions:
    pairs: Path | None = _links(
        None,
        "FILE",
        "Score these pairs of a source and a target, instead of listing the top targets.",
        Path,
    )


@dataclass(eq=False, repr=False, kw_only=True)
class ResourceOptions(RayOptions, DeviceOptions):
    memory: int | str | None = _resources(
        None,
        "SIZE",
        "Memory budget, such as 8G. Work that needs more uses files on disk. By default, a share "
        "of what is free.",
    )
    work_folder: str | Path | None = _resources(
        None, "DIR", "Folder for the files used when work exceeds the memory budget.", Path
    )
