"""The config file: TOML whose keys are the flags' names, with a section for each table."""

from hopstack.options.config.config import NO_CONFIG, Config, TableConfig

__all__ = ["NO_CONFIG", "Config", "TableConfig"]
