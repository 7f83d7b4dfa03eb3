"""Workloads, the checks made before one starts, and one module for each place where one can run."""
