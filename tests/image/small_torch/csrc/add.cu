__global__ void add_one(float* values) { values[threadIdx.x] += 1; }

extern "C" void launch(float* values) { add_one<<<1, 32>>>(values); }
