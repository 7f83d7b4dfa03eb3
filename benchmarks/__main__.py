"""Run the benchmarks named on the command line, or all. Fails if a figure misses its limit."""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks.measure import missed

everything = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
for name in sys.argv[1:] or everything:
    print(f"# {name}", flush=True)
    import_module(f"benchmarks.bench_{name}").main()
sys.exit(1 if missed else 0)
