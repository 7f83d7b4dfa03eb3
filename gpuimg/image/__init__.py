"""From an arch list to an image: the plan, its Dockerfile, and the build."""
