"""What a metric's figures mean: which way is better, and how they are written."""

from dataclasses import dataclass

_SLIGHT = 0.2


@dataclass(frozen=True)
class Scale:
    """The default is that of a share, from 0 to 1.

    Attributes:
        sign: 1 if higher is better, and else −1.
        perfect: The figure of a model that is always right.
    """

    is_share: bool = True
    sign: int = 1
    perfect: float = 1.0

    def shown(self, value: float, decimals: int = 1) -> str:
        """With as many decimals as a percentage would have, or about as precisely.

        >>> [scale_of(name).shown(0.8125) for name in ("accuracy", "r2", "mae")]
        ['81.2%', '0.812', '0.8125']
        """
        if self.is_share:
            return percent(value, decimals)
        return f"{value:.{decimals + 2}f}" if self.perfect else amount(value, decimals + 3)

    def fill(self, value: float, greatest: float) -> float:
        """How much of a bar it fills. The greatest figure is the end, unless a fair share of 1."""
        end = self.perfect if self.perfect and greatest > _SLIGHT else greatest
        return max(value / end, 0) if end > 0 else 0


_ERROR = Scale(is_share=False, sign=-1, perfect=0.0)
_OTHERS = {"r2": Scale(is_share=False), "mae": _ERROR, "rmse": _ERROR}


def scale_of(metric: str) -> Scale:
    return _OTHERS.get(metric, Scale())


def spelt(metric: str) -> str:
    """A metric's name in a sentence, where a short word is an abbreviation.

    >>> [spelt(name) for name in ("balanced-accuracy", "macro-f1", "roc-auc", "r2")]
    ['balanced accuracy', 'macro-F1', 'ROC AUC', 'R²']
    """
    words = (word.upper() if len(word) < 5 else word for word in metric.split("-"))
    return " ".join(words).replace(" F1", "-F1").replace("R2", "R²")


def percent(share: float, decimals: int = 0) -> str:
    """Rounding never claims all or none.

    >>> percent(0.999), percent(1), percent(0.001), percent(0.8512, 1)
    ('>99%', '100%', '<1%', '85.1%')
    """
    least = 0.01 / 10**decimals
    if 0 < share <= least / 2:
        return f"<{least:.{decimals}%}"
    if 1 - least / 2 <= share < 1:
        return f">{1 - least:.{decimals}%}"
    return f"{share:.{decimals}%}"


def amount(value: float, digits: int = 4) -> str:
    """A few significant digits, and no exponent for everyday sizes.

    >>> amount(1234567.8), amount(-0.0123456), amount(2.0)
    ('1,234,568', '-0.01235', '2')
    """
    return f"{value:,.0f}" if 10**digits - 1 <= abs(value) < 1e15 else f"{value:,.{digits}g}"
