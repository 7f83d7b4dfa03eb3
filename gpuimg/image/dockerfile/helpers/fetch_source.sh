#!/bin/sh
# Unpack a requirement's source into /src, from an index, a git repository or an archive.
# pip has no command for that. It does so before it asks for the metadata, which may fail here, without torch.
set -eu
TMPDIR=$(mktemp -d)
export TMPDIR
pip download --no-deps --no-binary :all: --no-build-isolation --no-cache-dir --no-clean --dest "$TMPDIR/saved" "$1" \
    >"$TMPDIR/log" 2>&1 || true

if grep -q 'Preparing metadata' "$TMPDIR/log"; then
    for tree in "$TMPDIR"/pip-req-build-* "$TMPDIR"/pip-download-*/*; do
        [ ! -d "$tree" ] || exec mv "$tree" /src
    done
fi
for wheel in "$TMPDIR"/saved/*.whl; do
    [ ! -e "$wheel" ] || exec install -D -t /src "$wheel"
done
cat "$TMPDIR/log"
exit 1
