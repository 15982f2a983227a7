"""The stopwatches behind `benchmarks.speed` and `benchmarks.growth`."""
