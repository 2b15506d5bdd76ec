"""The options that only commands have, and all those of each command that reads data."""

from dataclasses import MISSING, dataclass
from pathlib import Path

from hopstack.options.data import DataOptions
from hopstack.options.declare import section
from hopstack.options.model import (
    DeviceOptions,
    FitOptions,
    LinkOptions,
    PairOptions,
    QueueOptions,
    RelationOptions,
    ResourceOptions,
    SeedOptions,
    TopOptions,
)
from hopstack.options.output import RowOptions, TableOptions

_own, _model, _output, _analysis = map(section, ("", "Model", "Output", "Analysis"))
# The environment variable that holds a server's token.
TOKEN = "HOPSTACK_TOKEN"


@dataclass(eq=False)
class PresetOptions(FitOptions):
    preset: str | None = _model(
        None,
        "NAME",
        "A model with the settings from its paper, such as krylov-cora-public or fb-gcn-citeseer.",
    )


@dataclass(frozen=True)
class PrintOptions:
    as_json: bool = _output(False, None, "Print the result as JSON.")
    quiet: bool = _output(False, None, "Hide progress, guesses and repairs.")


@dataclass(frozen=True)
class AnswerOptions(RowOptions):
    coverage: float | None = _output(
        None,
        "SHARE",
        "Also give a set of labels, or an interval, that contains the true answer this often, "
        "such as 0.9.",
        float,
    )
    embeddings: Path | None = _output(
        None, "FILE", "Write the learned vectors: .csv, .tsv, .parquet or .npy.", Path
    )


@dataclass(frozen=True)
class MeasureOptions:
    spectrum: bool = _analysis(
        False,
        None,
        "Show the eigenvalues of the normalised adjacency matrix. On a large graph they are "
        "estimated.",
    )
    energy: bool = _analysis(
        False,
        None,
        "Show how much of the labels and features is in the low-pass and the high-pass channel.",
    )
    grade: bool = _analysis(
        False,
        None,
        "Show the Krylov grade: the number of blocks after which more hops add nothing.",
    )
    rank: bool = _analysis(
        False, None, "Show the rank of the features after each layer of a network."
    )
    figures: Path | None = _analysis(
        None,
        "DIR",
        "Draw the spectrum, energy and rank (or only those asked for) into this folder.",
        Path,
    )


@dataclass
class _Results:
    out: Path = _own(MISSING, "DIR", "Folder for the results.", Path)


@dataclass
class _Fit(_Results):
    resume: bool = _own(False, None, "Continue an interrupted run from its checkpoint.")
    no_report: bool = _own(False, None, "Skip report.html.")


@dataclass
class _Tune(_Results):
    trials: int = _own(50, "N", "How many settings to try.", int, least=1)
    patience: int | None = _own(
        None, "N", "Stop after N trials without an improvement.", int, least=1
    )


@dataclass
class _Predict:
    out: str = _own(
        MISSING,
        "FILE|URL",
        "Where to write: a .csv, .tsv, .parquet or .xlsx file or, with `table`, a SQLite or "
        "DuckDB file, or a server's URL.",
    )


@dataclass
class _Inspect:
    save_config: Path | None = _own(
        None, "FILE", "Write a config file, with every guess made explicit.", Path
    )


@dataclass
class _Evaluate:
    split: str | None = _own(
        None,
        "SPLIT",
        "How to split the labels: public, rate:0.005, per-class:3, random:30, folds:10, group:5 "
        "(with `group`), time:4 (with `time`) or scaffold (with `molecules`). The default is the "
        "data's own split, or else ten folds or four periods. For links, use rate:0.9 or time:4.",
    )
    runs: int = _own(1, "N", "How many seeds or splits to run.", int, least=1)
    no_validation: bool = _own(False, None, "Train without the validation labels.")
    protocol: str | None = _own(
        None, "gin", "Also score as the GIN paper does, which is optimistic."
    )


@dataclass
class _Suggest:
    out: Path = _own(MISSING, "FILE", "Where to write: a .csv, .parquet or .xlsx file.", Path)
    count: int = _own(30, "N", "How many rows to suggest.", int, least=1)


@dataclass
class _Explain:
    node: str = _own(MISSING, "ID", "The node or molecule to explain.")
    link: str | None = _own(
        None, "ID", "Explain the node's link to this target, instead of its most likely one."
    )
    class_name: str | None = _own(
        None, "NAME", "Explain this class, instead of the most likely one."
    )
    out: Path | None = _own(None, "FILE", "Draw a molecule's explanation in this .html file.", Path)


@dataclass(frozen=True)
class ServeOptions:
    host: str = _own(
        "127.0.0.1",
        "ADDRESS",
        f"The address to listen on. Unless it is a loopback address, {TOKEN} must be set.",
    )
    port: int = _own(8000, "N", "The port, or 0 for any that is free.", int, least=0)
    max_rows: int = _own(1000, "N", "The most rows, or ids, allowed in one request.", int, least=1)
    max_bytes: int = _own(1_000_000, "N", "The largest request size allowed.", int, least=1)
    quiet: bool = _own(False, None, "Log only failures and new models, and not each request.")


_TO_TRAIN = (DataOptions, PresetOptions, ResourceOptions, PrintOptions)
_TO_SCORE = (DataOptions, ResourceOptions, PrintOptions, QueueOptions)
COMMANDS: dict[str, tuple[type, ...]] = {
    "fit": (*_TO_TRAIN, AnswerOptions, LinkOptions, PairOptions, _Fit),
    "predict": (*_TO_SCORE, AnswerOptions, TableOptions, TopOptions, PairOptions, _Predict),
    "inspect": (DataOptions, MeasureOptions, PrintOptions, RelationOptions, _Inspect),
    "evaluate": (*_TO_TRAIN, LinkOptions, _Evaluate),
    "tune": (*_TO_TRAIN, AnswerOptions, _Tune),
    "suggest": (DataOptions, SeedOptions, DeviceOptions, PrintOptions, _Suggest),
    "explain": (DataOptions, DeviceOptions, PrintOptions, _Explain),
    "serve": (DataOptions, DeviceOptions, ServeOptions),
}
