"""A short name for the content of some files, which ties a result to the code that made it."""

import hashlib
from pathlib import Path


def digest(*parts: Path | str) -> str:
    """Of texts, files and the files under folders, wherever those lie. Bytecode does not count."""
    found = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            found.update(part.encode())
            continue
        for file in sorted(part.rglob("*")) if part.is_dir() else [part]:
            if file.is_file() and "__pycache__" not in file.parts:
                found.update(str(file.relative_to(part)).encode() + file.read_bytes())
    return found.hexdigest()[:16]
