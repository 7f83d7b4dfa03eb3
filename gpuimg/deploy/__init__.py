"""The places where a workload can run, one folder for each."""
