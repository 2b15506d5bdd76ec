"""One job that several Ray Train workers do in step, joined by `torch.distributed`.

Ray Train's own checkpoints need a file system that all the machines share. So the job's latest
state goes to an actor beside the caller instead, where a restarted team finds it again.
"""

import pickle
import tempfile
from collections.abc import Callable, Generator, Iterator
from typing import Any

import ray
from ray import cloudpickle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hopstack.runtime.parallel.cluster import RETRIES, explained_failures, workers_lost
from hopstack.runtime.parallel.tasks import Outcome, as_task

_SECONDS_BETWEEN_LOOKS = 0.5


def run_as_team(
    job: Callable[..., Iterator[Any]], size: int, state: Any, *shared: Any
) -> Generator[Any, None, None]:
    """Run `job(state, *shared)` on `size` workers, and yield some of its states, the last too.

    The job yields states from which it can go on. If a worker dies, all start again from the
    first worker's latest.
    """
    beside = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    keeper = ray.remote(_Keeper).options(num_cpus=0, max_concurrency=2, scheduling_strategy=beside)
    keeper = keeper.remote(cloudpickle.dumps(state))
    try:
        finished = keeper.run.remote(keeper, size, [ray.put(each) for each in (job, *shared)])
        seen, done = 0, False
        with explained_failures():
            while not done:
                done = bool(ray.wait([finished], timeout=_SECONDS_BETWEEN_LOOKS)[0])
                if news := ray.get(keeper.state_after.remote(seen)):
                    seen, latest = news
                    yield pickle.loads(latest)
            ray.get(finished).deliver()
    finally:
        # The team belongs to the keeper, and ends with it.
        if ray.is_initialized():
            ray.kill(keeper)


class _Keeper:
    """Starts the team, and holds its latest state."""

    def __init__(self, state: bytes) -> None:
        self.latest = 0, state
        self.outcome: Outcome = Outcome([], None)

    def keep(self, state: bytes) -> None:
        self.latest = self.latest[0] + 1, state

    def finish(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def state_after(self, seen: int) -> tuple[int, bytes] | None:
        return self.latest if self.latest[0] > seen else None

    def run(self, keeper: Any, size: int, stored: list[Any]) -> Outcome:
        from ray import train
        from ray.train.torch import TorchTrainer

        failures = train.FailureConfig(max_failures=RETRIES, controller_failure_limit=RETRIES)
        with tempfile.TemporaryDirectory() as unused:
            trainer = TorchTrainer(
                lambda: _work(keeper, stored),
                scaling_config=train.ScalingConfig(num_workers=size),
                run_config=train.RunConfig(storage_path=unused, failure_config=failures),
            )
            try:
                trainer.fit()
            except train.TrainingFailedError as error:
                return Outcome([], workers_lost(str(error).strip().rpartition("\n")[2]))
        return self.outcome


def _work(keeper: Any, stored: list[Any]) -> None:
    from ray import train

    first = train.get_context().get_world_rank() == 0

    def follow() -> None:
        _, start = ray.get(keeper.state_after.remote(-1))
        job, *shared = ray.get(stored)
        for state in job(pickle.loads(start), *shared):
            if first:
                ray.get(keeper.keep.remote(cloudpickle.dumps(state)))

    outcome = as_task(follow)
    if first:
        ray.get(keeper.finish.remote(outcome))
