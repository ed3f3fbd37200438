"""Generated data for the demo, the benchmarks and the tests. It follows from its seed."""
