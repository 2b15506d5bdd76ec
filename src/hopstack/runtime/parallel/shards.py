"""Values that stay in the object stores of a Ray cluster, while tasks go to where they are."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Self

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hopstack.runtime.parallel.cluster import RETRIES, call, explained_failures, stop


@dataclass(frozen=True, eq=False)
class Shards:
    """The machines take them in turn. Ray makes a lost one again, by the tasks that made it.

    Attributes:
        machines: Those that the cluster had at first.
        sources: What those tasks read, which Ray would otherwise let go.
    """

    references: list[Any]
    machines: list[str]
    sources: list[Any]

    @classmethod
    def of(cls, values: Iterable[Any]) -> Self:
        """Values that this process has."""
        sent, machines = [ray.put(value) for value in values], living_machines()
        made = [_at(home, _same, each) for each, home in zip(sent, cycle(machines))]
        return cls(made, machines, sent)

    def each(
        self, function: Callable[..., Any], own: Mapping[int, Any], *shared: Any
    ) -> Iterator[Any]:
        """`function(shard, own[number], *shared)` for the shards with these numbers, in order."""
        stored, homes = [ray.put(each) for each in shared], self._homes()
        yield from results(
            [_at(homes[k], call, function, self.references[k], own[k], *stored) for k in own]
        )

    def changed(self, function: Callable[..., Any], own: Sequence[Any], other: Any) -> "Shards":
        """`function(shard, own, other)` for each. Of other shards, it gets the matching one."""
        if not isinstance(other, Shards):
            shared = ray.put(other)
            other = Shards([shared] * len(own), self.machines, [shared])
        tasks = zip(self._homes(), self.references, own, other.references, strict=True)
        made = [_at(home, function, *arguments) for home, *arguments in tasks]
        return Shards(made, self.machines, [self.sources, other.sources])

    def shuffled(
        self, scatter: Callable[..., Any], own: Sequence[Any], gather: Callable[..., Any]
    ) -> "Shards":
        """As many new shards. Each is `gather` of what `scatter(shard, own)` dealt to it."""
        count = len(self.references)
        dealt = [
            _at(home, scatter, shard, each, values=count)
            for home, shard, each in zip(self._homes(), self.references, own, strict=True)
        ]
        return self._gathered(gather, dealt, self.machines, self.sources)

    @classmethod
    def dealt(
        cls,
        scatter: Callable[..., Any],
        tasks: Iterable[Any],
        shared: Any,
        gather: Callable[..., Any],
        count: int,
    ) -> "tuple[Shards, list[Any]]":
        """The same from `scatter(task, shared)`, which gives a report and `count` values."""
        sent, machines = [ray.put(shared)], living_machines()
        dealt = []
        for task, home in zip(tasks, cycle(machines)):
            sent.append(ray.put(task))
            dealt.append(_at(home, scatter, sent[-1], sent[0], values=1 + count))
        with explained_failures():
            reports = ray.get([report for report, *_ in dealt])
        return cls._gathered(gather, [values for _, *values in dealt], machines, sent), reports

    @staticmethod
    def _gathered(
        gather: Callable[..., Any], dealt: list[list[Any]], machines: list[str], sources: list[Any]
    ) -> "Shards":
        columns = zip(zip(*dealt, strict=True), cycle(machines))
        return Shards([_at(home, gather, *each) for each, home in columns], machines, sources)

    def _homes(self) -> list[str]:
        """The shards of a machine that is gone are shared among the others."""
        living, count = living_machines(), len(self.machines)
        first = (self.machines[k % count] for k in range(len(self.references)))
        return [
            home if home in living else living[k // count % len(living)]
            for k, home in enumerate(first)
        ]


def living_machines() -> list[str]:
    """Those that run tasks, or all while an autoscaler has yet to start any that do."""
    alive = {node["NodeID"]: node["Resources"].get("CPU") for node in ray.nodes() if node["Alive"]}
    return sorted([name for name, cpus in alive.items() if cpus] or alive)


def on_every_machine(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    return [*results([_at(each, call, function, *arguments) for each in living_machines()])]


def results(running: list[Any]) -> Iterator[Any]:
    try:
        while running:
            with explained_failures():
                outcome = pickle.loads(ray.get(running[0]))
            del running[0]
            yield outcome.deliver()
    finally:
        stop(running)


def _at(machine: str, function: Callable[..., Any], *arguments: Any, values: int = 1) -> Any:
    """Start a task that waits for this machine, and goes to another only if it is gone."""
    there = NodeAffinitySchedulingStrategy(machine, soft=True)
    task = _REMOTE.options(scheduling_strategy=there, num_returns=values)
    return task.remote(function, *arguments)


def _apply(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


_REMOTE: Any = ray.remote(max_retries=RETRIES)(_apply)


def _same(value: Any) -> Any:
    return value
