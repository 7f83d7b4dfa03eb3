"""Finding out why: `doctor` checks a machine, and `debug` and the guard check a script."""
