#!/bin/sh
# Succeed if the installed NCCL header is at least the release given, such as 2.23.
header=${NCCL_INCLUDE_DIR:-${NCCL_ROOT:-/usr}/include}/nccl.h
[ -e "$header" ] || exit 1
installed=$(awk '$2 == "NCCL_MAJOR" { major = $3 } $2 == "NCCL_MINOR" { print major "." $3 }' "$header")
dpkg --compare-versions "$installed" ge "$1"
