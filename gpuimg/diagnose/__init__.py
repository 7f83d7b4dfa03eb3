"""Diagnosis: `doctor` checks a machine, `inspect` checks images, and `debug` and the guard check a script."""
