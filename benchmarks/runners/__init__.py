"""The scripts. Run each as `python -m benchmarks.runners.NAME`."""
