"""What is predicted: `Target`, its kinds, and their metrics."""
