#!/bin/sh
# Compile the Python in these folders of /opt/venv into a tree of its own, /out/bytecode. What programs seldom import is left out.
set -eu
seldom='/(tests|benchmarks|f2py|_cupti|_vendor/quack|networkx|setuptools|torchgen/packaged|vendored_templates)/'
seldom="$seldom|/sympy/(combinatorics|parsing/(autolev|latex)|physics|stats)/|/_triton_ops_meta|/_internal/generated/"
seldom="$seldom|/testing/_internal/(common_(methods|modules|nn|quant|utils)|distributed/(?!__init__|fake_pg)|opinfo/)"
touch /started
# It fails on a file that is written for a newer Python.
realpath -- "$@" | python -m compileall -qq -j "$(nproc --ignore=1)" -x "$seldom" -i - || true
# To copy a path, BuildKit walks the whole of its parent. So that must not be the root.
mkdir -p /out/bytecode
find /opt/venv -name '*.pyc' -newer /started -exec cp --parents --link --target-directory=/out/bytecode {} +
