"""Kubernetes as a target: manifests, the chart's values, and deploying to a cluster."""
