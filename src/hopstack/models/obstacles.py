"""Which named models need the whole graph in memory."""

from hopstack.models.recipe import Settings

# Other values would have a node read more than its own row of the hop stack.
_KRYLOV = {"depth": 1, "propagate_output": False}


# Or would change the stack with each step, or need the rows of unlabelled nodes.
_KRYLOV_TRAINING = {"fan_out": 0, "input_dropout": 0, "node_dropout": 0, "consistency": 0}


def obstacle_of(model: str, settings: Settings, fitted: bool = False) -> str | None:
    """Why this model cannot go through the work folder, and the remedy."""
    if model == "krylov":
        needed = _KRYLOV if fitted else _KRYLOV | _KRYLOV_TRAINING
        wrong = [key for key, value in needed.items() if settings[key] != value]
    elif model == "fb-sage":
        wrong = [key for key in ("batch_size", "fan_out") if not (fitted or settings[key])]
    else:
        return _refusal(model)
    return _refusal(f"{model} with {wrong[0]}={settings[wrong[0]]}") if wrong else None


def _refusal(name: str) -> str:
    return (
        f"The model {name} cannot work through files. Raise --memory, or use one that can: "
        "auto, or krylov or fb-sage with their default settings."
    )
