"""Writing a config file: a run's options, with what was guessed made explicit."""

from hopstack.workflows.config.job import Job

__all__ = ["Job"]
