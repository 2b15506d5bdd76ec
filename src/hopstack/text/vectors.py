"""Each text's vector, computed once and then found in the cache by the text's content."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from hopstack.runtime.messages import InputError
from hopstack.runtime.progress import Callback
from hopstack.runtime.store.cache import cache_folder
from hopstack.text.running import loaded

# Each batch is saved as it is done, so a run that is stopped loses only one.
_BATCH, _SECONDS_TO_WAIT = 256, 60


def vectors_of(
    texts: Sequence[str], folder: Path, digest: str, device: str, progress: Callback
) -> np.ndarray:
    """A unit row for each text, of which there is at least one, by the model in `folder`."""
    keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
    with _opened(cache_folder() / "text" / f"{digest}.sqlite") as cache:
        query = "SELECT vector FROM vectors WHERE text = ?"
        rows = {text: cache.execute(query, [key]).fetchone() for text, key in keys.items()}
        found = {text: row[0] for text, row in rows.items() if row}
        # Texts of one length need no padding.
        missing = sorted((text for text in keys if text not in found), key=len, reverse=True)
        for start in range(0, len(missing), _BATCH):
            progress("Embedding text", start, len(missing))
            batch = missing[start : start + _BATCH]
            made = [each.astype("<f4").tobytes() for each in loaded(folder, digest, device)(batch)]
            found |= dict(zip(batch, made, strict=True))
            with cache:
                pairs = [(keys[text], found[text]) for text in batch]
                cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", pairs)
            progress("Embedding text", start + len(batch), len(missing))
    return np.frombuffer(b"".join(found[text] for text in texts), "<f4").reshape(len(texts), -1)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        # A vector gives its text away. An earlier release left the folder open to all.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.parent.stat().st_mode & 0o077:
            path.parent.chmod(0o700)
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=_SECONDS_TO_WAIT)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (text BLOB PRIMARY KEY, vector BLOB)")
            yield cache
    except (OSError, sqlite3.DatabaseError) as error:
        raise InputError(
            f"The cache of embedded texts, {path}, cannot be used ({error}). Delete it, or set "
            "HOPSTACK_CACHE to another folder."
        ) from error
