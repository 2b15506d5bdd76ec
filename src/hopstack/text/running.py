"""Load a text model without running any code of its own."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hopstack.runtime.messages import InputError, cause_of

Embed = Callable[[Sequence[str]], np.ndarray]


@lru_cache(maxsize=1)
def loaded(folder: Path, digest: str, device: str) -> Embed:
    """The `digest` is there to make a changed folder be loaded again."""
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        _check_code(folder)
        _check_weights(folder)
        model = SentenceTransformer(
            str(folder),
            # "cuda" is left open where the GPUs may all be on a cluster's other machines.
            device=None if device in ("auto", "cuda") else device,
            trust_remote_code=False,
            local_files_only=True,
            model_kwargs={"use_safetensors": True},
        )
        _check_whole(folder, model)
    except InputError:
        raise
    # A folder can be wrong in as many ways as there are steps in loading it.
    except Exception as error:
        cause = cause_of(error)
        raise InputError(
            f"The text model in {folder} cannot be loaded ({cause}). Choose one that "
            "sentence-transformers reads without code of its own, such as all-MiniLM-L6-v2."
        ) from error
    return lambda texts: model.encode([*texts], show_progress_bar=False, normalize_embeddings=True)


def _modules(folder: Path) -> list[dict[str, str]]:
    listing = folder / "modules.json"
    return json.loads(listing.read_bytes()) if listing.exists() else []


def _check_code(folder: Path) -> None:
    """The library would import a module's class, and put a class of its own for an `auto_map`."""
    own = [each["type"] for each in _modules(folder)]
    own = [name for name in own if not name.startswith("sentence_transformers.")]
    for path in (*folder.rglob("config.json"), *folder.rglob("tokenizer_config.json")):
        named = json.loads(path.read_bytes()).get("auto_map") or []
        own += named.values() if isinstance(named, dict) else named
    if own:
        raise InputError(
            f"The text model in {folder} needs code of its own, {own[0]!r}, which is never run. "
            "Choose another, such as all-MiniLM-L6-v2."
        )


def _check_whole(folder: Path, model: Any) -> None:
    """The library makes up what is missing: random layers, or a tokenizer that knows no word."""
    for layer, module in zip(model, _modules(folder) or [{"path": ""}], strict=False):
        if (network := getattr(layer, "auto_model", None)) is None:
            continue
        found = type(network).from_pretrained(
            folder / module["path"], use_safetensors=True, output_loading_info=True
        )[1]
        # The pooler's output is never used, and many models are saved without one.
        missing = sorted(name for name in found["missing_keys"] if "pooler" not in name)
        wordless = 2 * len(layer.tokenizer) < getattr(network.config, "vocab_size", 0)
        if missing or wordless:
            lack = f"the weights {missing[0]!r}" if missing else "its tokenizer's vocabulary"
            raise InputError(
                f"The text model in {folder} lacks {lack}. Give `text_model` a complete copy, or "
                "another model, such as all-MiniLM-L6-v2."
            )


def _check_weights(folder: Path) -> None:
    """A layer in a folder of its own falls back on a pickle, whatever the library is told."""
    for pickle in folder.rglob("pytorch_model.bin"):
        if not pickle.with_name("model.safetensors").exists():
            raise InputError(
                f"{pickle} is a pickle, which can run code and is never opened. Choose a text "
                "model whose weights are all .safetensors, such as all-MiniLM-L6-v2."
            )
