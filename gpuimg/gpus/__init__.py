"""Which GPUs exist and which are meant: NVML, inventories, selectors and reservations."""
