# Podman, with its runtime and container monitor.
. "$(dirname "$0")/common.bash"

conda_forge podman podman
