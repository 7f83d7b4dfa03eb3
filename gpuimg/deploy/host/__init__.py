"""Processes on this machine, with no container."""
