# A Debian 13 root file system, from which the tests make stand-ins for NVIDIA's images.
. "$(dirname "$0")/common.bash"

mmdebstrap --quiet --variant=minbase --components=main,contrib,non-free --include=ca-certificates \
    trixie "$LAB/debian.tar" "$(debian_mirror)"
