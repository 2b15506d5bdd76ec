"""Running tasks on the Ray cluster that this process is connected to."""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Any

import ray
from ray import cloudpickle, exceptions
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hopstack.runtime.messages import InputError
from hopstack.runtime.parallel.tasks import Outcome, WorkersLostError, as_task

RETRIES = 3
_SECONDS_TO_STOP = 1
_DEATHS = (
    exceptions.NodeDiedError,
    exceptions.ObjectLostError,
    exceptions.OutOfMemoryError,
    exceptions.RayActorError,
    exceptions.WorkerCrashedError,
)


def capacity(gpu: bool) -> int:
    count = int(ray.cluster_resources().get("GPU" if gpu else "CPU", 0))
    if gpu and not count:
        raise InputError("The Ray cluster has no GPU. Use the device 'cpu'.")
    return max(count, 1)


def has_gpu() -> bool:
    return ray.cluster_resources().get("GPU", 0) >= 1


def run_remotely(
    function: Callable[..., Any],
    tasks: Iterable[Any],
    shared: tuple[Any, ...],
    needs_gpu: Callable[[Any], bool],
    memory: int,
) -> Generator[tuple[Any, Outcome], None, None]:
    stored = [ray.put(each) for each in shared]
    # A task that asked for more than any machine has would wait for ever.
    most = max((each["Resources"].get("memory", 0) for each in _machines()), default=0)
    # Without max_calls, each task on a GPU would get a new worker, which imports torch again.
    options: Any = {"max_retries": RETRIES, "max_calls": 0, "memory": int(min(memory, most))}
    remotes = [ray.remote(num_gpus=count, **options)(call) for count in (0, 1)]
    waiting = iter(tasks)
    running: dict[Any, Any] = {}
    try:
        while True:
            for task in waiting:
                fitting = capacity(any(map(needs_gpu, [task, *running.values()])))
                running[remotes[needs_gpu(task)].remote(function, task, *stored)] = task
                # One more than fits, since a waiting task is what makes an autoscaler add machines.
                if len(running) > fitting:
                    break
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            with explained_failures():
                outcome = pickle.loads(ray.get(done))
            yield running.pop(done), outcome
    finally:
        stop(list(running))


def _machines() -> list[dict[str, Any]]:
    """Those that run tasks."""
    return [each for each in ray.nodes() if each["Alive"] and "CPU" in each["Resources"]]


def on_every_machine(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    task = ray.remote(max_retries=RETRIES, num_cpus=0)(call)
    places = (NodeAffinitySchedulingStrategy(each["NodeID"], soft=True) for each in _machines())
    running = [task.options(scheduling_strategy=at).remote(function, *arguments) for at in places]
    with explained_failures():
        return [pickle.loads(each).deliver() for each in ray.get(running)]


def stop(running: list[Any]) -> None:
    """Return once these tasks have ended, since a team would wait for the CPUs that they hold.

    Short tasks are left to finish, because Ray aborts this process if a request to cancel meets a
    task's result on its way in. One request is not enough either: Ray drops one that reaches a
    worker just as its task does, and native code does not heed it. Force comes last, as a new
    worker has to import torch again.
    """
    # After an error, this may run once the connection is closed. Ray would then open another.
    if not running or not ray.is_initialized():
        return
    for force in chain([False], repeat(True)):
        _, running = ray.wait(
            running, num_returns=len(running), timeout=_SECONDS_TO_STOP, fetch_local=False
        )
        if not running:
            return
        for reference in running:
            ray.cancel(reference, force=force)


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turn the failures that are the cluster's, and not a bug's, into refusals."""
    try:
        yield
    except _DEATHS as error:
        raise workers_lost(str(error).strip().partition("\n")[0].partition(". ")[0]) from error
    except exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError):
            raise error.cause from None
        if "No module named" not in str(error):
            raise
        missing = str(error).rpartition("No module named")[2].split()[0]
        raise InputError(
            f"A Ray worker lacks the module {missing}. Install the same version of hopstack[ray] "
            "on every machine of the cluster, and start Ray from that environment."
        ) from error


def workers_lost(reason: str) -> WorkersLostError:
    return WorkersLostError(
        f"Ray gave up after losing its workers ({reason}). They may lack memory: lower `memory`, "
        "or start Ray with a lower `num_cpus`. Its logs are in ray/session_latest/logs, under "
        "each machine's temporary folder."
    )


def call(function: Callable[..., Any], *arguments: Any) -> bytes:
    """As bytes, so that the result's arrays are writable, and outlive Ray's shared memory."""
    return cloudpickle.dumps(as_task(function, *arguments))
