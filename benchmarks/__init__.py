"""Speed and memory, measured side by side. Each `bench_*` module prints its figures: `make benchmark`."""
