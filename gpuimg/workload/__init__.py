"""From what a user asks for to a checked Workload. Nothing here knows an engine or a cluster."""
