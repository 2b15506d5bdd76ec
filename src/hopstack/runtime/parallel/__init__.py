"""Run tasks here, or on a Ray cluster. Ray does all the scheduling, transport and retrying."""
