"""One draw of a job, as every side gets it. The peers import this, so it imports nothing heavy."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

# Development starts its seeds here, far from those that are reported.
DEVELOPMENT_SEED = 100


@dataclass(frozen=True)
class Draw:
    """A job's repeats are numbered. In development, none of the reported test rows is scored."""

    number: int = 0
    development: bool = False

    @property
    def first_seed(self) -> int:
        return DEVELOPMENT_SEED * self.development

    @property
    def seed(self) -> int:
        return self.first_seed + self.number


@dataclass(frozen=True)
class Problem:
    """`estimator` names a class of hopstack, and `data` has the keywords of its reader.

    For links, `asked` has `top` or `pairs`.
    """

    estimator: str
    data: dict[str, Any]
    seed: int
    asked: dict[str, Any] = field(default_factory=dict)

    @property
    def flags(self) -> list[str]:
        """`data` and `asked`, as the command spells them."""
        flags = []
        for name, given in (self.data | self.asked).items():
            flag = f"--{name.replace('_', '-')}"
            for value in given if isinstance(given, list) else [given]:
                flags += [flag] if value is True else [flag, str(value)]
        return flags

    @property
    def numbers(self) -> bool:
        return self.estimator.endswith("Regressor")

    def save(self, folder: Path) -> None:
        (folder / "problem.json").write_text(json.dumps(asdict(self), default=str, indent=1))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / "problem.json").read_text()))
