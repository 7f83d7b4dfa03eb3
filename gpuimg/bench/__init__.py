"""What a GPU and an image deliver: throughput, time to accuracy, cost and energy."""
