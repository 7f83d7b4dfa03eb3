// An extension of torch. It includes none of torch's headers, so that it compiles in a second.
namespace c10 {
void TORCH_SYMBOL();
}
void (*needed_from_torch)() = c10::TORCH_SYMBOL;

__global__ void add_one_kernel(int *number) { *number += 1; }

extern "C" const char *add_one(int *on_gpu) {
    add_one_kernel<<<1, 1>>>(on_gpu);
    cudaError_t error = cudaGetLastError();
    return cudaGetErrorName(error ? error : cudaDeviceSynchronize());
}
