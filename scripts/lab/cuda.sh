# NVIDIA's compiler and cuobjdump, laid out as in /usr/local/cuda.
. "$(dirname "$0")/common.bash"

rm -rf "$LAB/cuda" "$LAB/cuda-wheels"
python3 -m pip install --quiet --no-deps --target "$LAB/cuda-wheels" \
    nvidia-{cuda-nvcc,cuda-crt,cuda-runtime,cuda-cccl,cuda-cuobjdump,nvvm}=='13.2.*'
mv "$LAB/cuda-wheels/nvidia/cu13" "$LAB/cuda"
rm -r "$LAB/cuda-wheels"
ln -s lib "$LAB/cuda/lib64"
ln -s libcudart.so.13 "$LAB/cuda/lib/libcudart.so"
