# Debian's copy of PyTorch's source, into the folder given.
. "$(dirname "$0")/../lab/common.bash"

tree=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
apt_get trixie source --download-only pytorch
dpkg-source --no-check --extract pytorch_*.dsc tree >/dev/null

# Debian installs the libraries system-wide. In a wheel they must find each other, as upstream's do.
sed -i 's/^set(CMAKE_INSTALL_RPATH "")/set(CMAKE_INSTALL_RPATH "$ORIGIN")/' tree/cmake/Dependencies.cmake

# Debian leaves out this generated header. It must come from the flatc whose headers the build will use.
unpack_debs flatc trixie flatbuffers-compiler libflatbuffers23.5.26 libc6 libstdc++6
libraries=$LAB/flatc/usr/lib/$(uname -m)-linux-gnu
cd tree/torch/csrc/jit/serialization
"$libraries"/ld-linux-*.so.* --library-path "$libraries" "$LAB/flatc/usr/bin/flatc" \
    --cpp --gen-mutable --scoped-enums mobile_bytecode.fbs
mkdir -p "$(dirname "$tree")"
mv "$work/tree" "$tree"
