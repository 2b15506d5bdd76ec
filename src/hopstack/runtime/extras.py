"""The optional libraries, and what to say when one is missing."""

from importlib.util import find_spec

from hopstack.runtime.messages import InputError

# For each extra: the module that shows it to be there, and the start of the refusal.
_EXTRAS = {
    "duckdb": ("duckdb_engine", "A DuckDB file needs DuckDB's driver"),
    "mysql": ("pymysql", "MySQL and MariaDB need a driver"),
    "postgres": ("psycopg", "PostgreSQL needs a driver"),
    "molecules": ("rdkit", "Molecules need RDKit"),
    "serve": ("fastapi", "The server needs FastAPI and uvicorn"),
    "text": ("sentence_transformers", "A text model needs sentence-transformers"),
}


def require_extra(extra: str) -> None:
    module, need = _EXTRAS[extra]
    if find_spec(module) is None:
        raise InputError(f"{need}. In hopstack's folder, run: pip install '.[{extra}]'")
