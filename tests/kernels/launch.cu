// Launch one kernel and say what happened: "launched", "refused: ERROR", or a fault that has another cause.
#include <cstdio>

__global__ void add_one(int *number) { *number += 1; }

static int fail(const char *what, cudaError_t error) {
    std::printf("%s: %s\n", what, cudaGetErrorName(error));
    return 1;
}

int main() {
    int number = 41, *on_gpu = nullptr;
    cudaError_t error = cudaMalloc(&on_gpu, sizeof number);
    if (!error) error = cudaMemcpy(on_gpu, &number, sizeof number, cudaMemcpyHostToDevice);
    if (error) return fail("no GPU", error);

    add_one<<<1, 1>>>(on_gpu);
    if ((error = cudaGetLastError())) return fail("refused", error);

    if ((error = cudaMemcpy(&number, on_gpu, sizeof number, cudaMemcpyDeviceToHost))) return fail("crashed", error);
    std::puts(number == 42 ? "launched" : "wrong result");
    return number != 42;
}
