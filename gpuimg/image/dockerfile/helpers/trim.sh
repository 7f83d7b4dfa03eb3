#!/bin/sh
# Remove what is never loaded from site-packages. NVIDIA's libraries are kept whole or not at all, never stripped.
# It leaves alone what is trimmed already, so that an earlier layer's files are not copied into this one.
set -eu
cd /opt/venv/lib/python3*/site-packages
rm -rf torch/test torch/bin/protoc* torch/bin/test_*

case "$*" in *--keep-archives*) ;; *)
    find . \( -name '*.a' -o -name 'libnvrtc*.alt.so*' -o -name 'libcusolverMg.so*' \) ! -path './numpy/*' -delete ;;
esac
case "$*" in *--keep-symbols*) exit ;; esac
for library in torch/lib/libtorch*.so torch/lib/libc10*.so triton/_C/*.so; do
    if [ -f "$library" ] && readelf --sections "$library" | grep -qF .symtab; then
        strip --strip-unneeded "$library"
    fi
done
