"""The flags that say which model to train, and how."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hopstack.cli.options import warn_of_unused
from hopstack.options.commands import PresetOptions
from hopstack.options.declare import values_of
from hopstack.options.model import FitOptions, LinkOptions
from hopstack.runtime.messages import InputError

if TYPE_CHECKING:
    from hopstack.graph.data import Data
    from hopstack.pipeline.links import LinkPlan
    from hopstack.pipeline.plan import Plan


class ModelFlags(PresetOptions):
    """The model of every command that trains. Its settings and class shares are still text."""

    def plan(self, data: "Data", cross_validate: bool = False) -> "Plan":
        from hopstack.models.settings import idle_settings
        from hopstack.pipeline.plan import Plan

        model, published = self._start()
        given = dict(_setting(text) for text in self.settings or [])
        parsed: dict[str, Any] = {
            "model": model,
            "settings": published | given,
            "class_shares": None if self.class_shares is None else _shares(self.class_shares),
        }
        plan = Plan.of(data, cross_validate=cross_validate, **values_of(self, FitOptions) | parsed)
        for name, cause in idle_settings(plan.settings).items():
            if name in given:
                warn_of_unused(f"--set {name}", f"{cause} is {plan.settings[cause]}")
        return plan

    @property
    def is_auto(self) -> bool:
        return self._start()[0] == "auto"

    def checks(self, data: "Data") -> bool:
        """Whether to refit on folds: if the effort allows for it, or the answers need it."""
        return self.effort != "quick" or bool(data.labels and data.labels.target.needs_held_out)

    def _start(self) -> tuple[str, dict[str, Any]]:
        """The model's name, and the settings that --set changes."""
        if self.preset is None:
            return self.model.strip().lower(), {}
        from hopstack.models.presets import find_preset

        preset = find_preset(self.preset)
        return preset.model, preset.settings


@dataclass(eq=False)
class TaskFlags(LinkOptions, ModelFlags):
    """Those of a command that trains for labels or for links."""

    def plan_for(self, task: str | None, data: "Data", checked: bool = False) -> "Plan | LinkPlan":
        from hopstack.pipeline.links import LinkPlan

        return LinkPlan.of(self, self, self.model) if task == "links" else self.plan(data, checked)


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, such as width=128, not {text!r}.")
    return key.strip().replace("-", "_"), value


def _shares(text: str) -> dict[str, float] | list[float]:
    """A class's name may hold commas, so a part without a number runs on into the next.

    >>> _shares("Food, drink=0.7, other=0.3")
    {'Food, drink': 0.7, 'other': 0.3}
    """
    try:
        if "=" not in text:
            return [float(part) for part in text.split(",")]
        shares, pending = {}, ""
        for part in text.split(","):
            name, equals, number = (pending + part).rpartition("=")
            pending = "" if equals else f"{number},"
            if equals:
                shares[name.strip()] = float(number)
        if pending:
            raise ValueError(pending)
    except ValueError:
        raise InputError(f"--class-shares takes a=0.7,b=0.3 or 0.7,0.3, not {text!r}.") from None
    return shares
