"""The only code that talks to Docker, Podman, Compose or Apptainer."""
