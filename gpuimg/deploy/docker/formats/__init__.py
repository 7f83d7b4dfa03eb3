"""What `generate` prints for one machine. Each module turns workloads into text, and changes nothing."""
