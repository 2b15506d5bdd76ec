"""Load a text model without running any code of its own."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from hopstack.runtime.messages import InputError, cause_of

Embed = Callable[[Sequence[str]], np.ndarray]


@lru_cache(maxsize=1)
def loaded(folder: Path, digest: str) -> Embed:
    """The `digest` is there to make a changed folder be loaded again."""
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        _check_modules(folder)
        _check_weights(folder)
        model = SentenceTransformer(
            str(folder),
            trust_remote_code=False,
            local_files_only=True,
            model_kwargs={"use_safetensors": True},
        )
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


def _check_modules(folder: Path) -> None:
    """The library imports each class that this file names."""
    listing = folder / "modules.json"
    for module in json.loads(listing.read_bytes()) if listing.exists() else ():
        if not module["type"].startswith("sentence_transformers."):
            raise InputError(
                f"The text model in {folder} needs code of its own, {module['type']!r}, which is "
                "never run. Choose another, such as all-MiniLM-L6-v2."
            )


def _check_weights(folder: Path) -> None:
    """A layer in a folder of its own falls back on a pickle, whatever the library is told."""
    for pickle in folder.rglob("pytorch_model.bin"):
        if not pickle.with_name("model.safetensors").exists():
            raise InputError(
                f"{pickle} is a pickle, which can run code and is never opened. Choose a text "
                "model whose weights are all .safetensors, such as all-MiniLM-L6-v2."
            )
