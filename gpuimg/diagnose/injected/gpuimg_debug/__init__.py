"""Imported under this name in a debugged process, and as part of gpuimg by `gpuimg.guard()`."""
