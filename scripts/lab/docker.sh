# A Docker engine, its client and plugins, a registry, and busybox for tiny images.
. "$(dirname "$0")/common.bash"

# Debian testing has an engine new enough for `build --check`, but its files come and go.
unpack_debs docker testing docker.io || unpack_debs docker unstable docker.io || unpack_debs docker trixie docker.io
unpack_debs docker trixie containerd
unpack_debs docker bookworm runc tini busybox-static docker-registry
conda_forge docker-cli docker-cli docker-buildx docker-compose

cp "$LAB/docker/usr/bin/tini-static" "$LAB/bin/docker-init"
(cd "$LAB" && expose docker/usr/sbin/{dockerd,runc} docker/usr/bin/{containerd,containerd-shim-runc-v2,ctr,docker-registry} \
    docker/usr/*bin/docker-proxy docker/bin/busybox docker-cli/bin/docker{,-buildx,-compose})
