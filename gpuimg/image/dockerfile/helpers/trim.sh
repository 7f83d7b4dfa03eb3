#!/bin/sh
# Remove what is never loaded from site-packages. NVIDIA's libraries are kept whole or not at all, never stripped.
set -eu
cd /opt/venv/lib/python3*/site-packages
rm -rf torch/test torch/bin/protoc* torch/bin/test_*

case "$*" in *--keep-archives*) ;; *)
    find . \( -name '*.a' -o -name 'libnvrtc*.alt.so*' -o -name 'libcusolverMg.so*' \) ! -path './numpy/*' -delete ;;
esac
case "$*" in *--keep-symbols*) exit ;; esac
find . -type f -regex './\(torch/lib/lib\(torch\|c10\)\|triton/_C/\).*\.so' | xargs -r -n1 -P0 strip --strip-unneeded
