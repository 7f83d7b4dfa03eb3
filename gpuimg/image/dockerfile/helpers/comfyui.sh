#!/bin/sh
# Start ComfyUI on /data. It does not start on an empty folder.
set -eu
mkdir -p /data/custom_nodes /data/input /data/models/checkpoints /data/output /data/temp /data/user
exec python /opt/comfyui/main.py --listen 0.0.0.0 --base-directory /data \
    --database-url sqlite:////data/user/comfyui.db "$@"
