"""From a Dockerfile to a verified image."""
