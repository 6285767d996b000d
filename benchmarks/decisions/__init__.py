"""How well the canary decides, on traffic whose truth is known: `python -m benchmarks.decisions`."""
