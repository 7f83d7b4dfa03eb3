"""Real programs for the integration tests, each started privately. `make lab` fetches them."""
