"""From a plan to its Dockerfile. `helpers/` holds the scripts that run inside the build."""
