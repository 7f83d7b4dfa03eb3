"""Docker and Podman as a target, with the files and shell lines that run a container on them."""
