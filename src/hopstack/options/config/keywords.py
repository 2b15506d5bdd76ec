"""A config file as the keywords of a function that reads data."""

import functools
import inspect
from dataclasses import fields
from typing import Any, cast

from hopstack.options.config.config import Config
from hopstack.options.data import DataOptions
from hopstack.options.declare import Function
from hopstack.runtime.messages import InputError, settling


def takes_config(reader: Function) -> Function:
    """Fill the keywords that are not given from the file that `config` names."""
    signature = inspect.signature(reader)

    @functools.wraps(reader)
    def configured(*arguments: Any, **keywords: Any) -> Any:
        if keywords.get("config") is None:
            return reader(*arguments, **keywords)
        bound = signature.bind(*arguments, **keywords).arguments
        given = {name: value for name, value in bound.items() if value is not None}
        config = Config.load(given["config"])
        written = config.options("fit", given, for_model="schema" in given)
        of_data = written.keys() & {each.name for each in fields(DataOptions)}
        if others := sorted(of_data - {*signature.parameters, "dataset"}):
            other = "read_graphs" if reader.__name__ == "read_graph" else "read_graph"
            raise InputError(f"{config.path} has `{others[0]}`, so read it with {other}.")
        options = {k: value for k, value in written.items() if k in signature.parameters} | given
        for name in written.keys() & given.keys() & of_data:  # These add to the file's.
            options[name] = [*written[name], *getattr(DataOptions(**{name: given[name]}), name)]
        if "dataset" in written:
            raise InputError(f"{config.path} names a data set. Read that with load_dataset.")
        with settling(config.guesses, options.values()):
            return reader(**options)

    return cast(Function, configured)
