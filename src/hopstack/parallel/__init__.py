"""Run tasks here, or on a Ray cluster. Ray does all the scheduling, transport and retrying."""

from hopstack.parallel.tasks import WorkersLostError, in_task, run_tasks, running_on, worker_count

__all__ = ["WorkersLostError", "in_task", "run_tasks", "running_on", "worker_count"]
