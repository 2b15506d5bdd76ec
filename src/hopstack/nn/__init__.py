"""Layers and networks that follow PyTorch Geometric's conventions."""

from hopstack.hops.operators import make_operator
from hopstack.nn.ada_relu import AdaReLU
from hopstack.nn.fb_gcn import FBGCN, FBGraphSAGE
from hopstack.nn.fb_snowball import FBSnowball
from hopstack.nn.filter_bank import FilterBank
from hopstack.nn.filter_bank_conv import FilterBankConv
from hopstack.nn.gin import FBGIN
from hopstack.nn.krylov import KrylovConv, TruncatedKrylov
from hopstack.nn.snowball import Snowball, SnowballConv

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
