"""Layers and networks that follow PyTorch Geometric's conventions."""

from typing import TYPE_CHECKING, Any

from hopstack.hops.operators import make_operator
from hopstack.nn.ada_relu import AdaReLU
from hopstack.nn.fb_gcn import FBGCN, FBGraphSAGE
from hopstack.nn.fb_snowball import FBSnowball
from hopstack.nn.filter_bank_conv import FilterBankConv
from hopstack.nn.gin import FBGIN
from hopstack.nn.krylov import KrylovConv, TruncatedKrylov
from hopstack.nn.snowball import Snowball, SnowballConv

if TYPE_CHECKING:
    from hopstack.nn.filter_bank import FilterBank

__all__ = [
    "FBGCN",
    "FBGIN",
    "AdaReLU",
    "FBGraphSAGE",
    "FBSnowball",
    "FilterBank",
    "FilterBankConv",
    "KrylovConv",
    "Snowball",
    "SnowballConv",
    "TruncatedKrylov",
    "make_operator",
]


def __getattr__(name: str) -> Any:
    """`FilterBank` alone needs PyG, which takes seconds to import."""
    if name != "FilterBank":
        raise AttributeError(f"module 'hopstack.nn' has no attribute {name!r}")
    from hopstack.nn.filter_bank import FilterBank

    return FilterBank


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
