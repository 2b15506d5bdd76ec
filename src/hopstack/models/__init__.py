"""The named models: how each is built, its defaults, and what a search may vary."""

from hopstack.models.table import MODELS as MODELS

__all__: list[str] = []
