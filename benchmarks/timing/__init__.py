"""The stopwatches behind `benchmarks.speed`."""
