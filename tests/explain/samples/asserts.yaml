assert-prevented:
  log: 'gpuimg_debug.guard.GuardError: train.py:12: BCE inputs range from -1.5 to 2, but must be from 0 to 1. Give logits to BCEWithLogitsLoss instead.'
  says: 'train.py:12: BCE inputs range from -1.5 to 2, but must be from 0 to 1 Give'
  quiet: 'raise GuardError(f"{where}: {problem}")'
assert-label:
  log: |
    Loss.cu:250: nll_loss_forward_reduce_cuda_kernel_2d: block: [0,0,0], thread: [3,0,0] Assertion `t >= 0 && t < n_classes` failed.
    RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`
  quiet: 'AssertionError: n_classes must be positive'
assert-embedding:
  log: 'vectorized_gather_kernel: block: [1,0,0], thread: [64,0,0] Assertion `ind >=0 && ind < ind_dim_size && "vectorized gather kernel index out of bounds"` failed.'
  quiet: 'IndexError: list index out of range'
assert-gather:
  log: 'ScatterGatherKernel.cu:144: operator(): block: [0,0,0], thread: [1,0,0] Assertion `idx_dim >= 0 && idx_dim < index_size && "index out of bounds"` failed.'
  quiet: 'Assertion `-sizes[i] <= index && index < sizes[i] && "index out of bounds"` failed.'
assert-index:
  log: 'IndexKernel.cu:92: operator(): block: [0,0,0], thread: [0,0,0] Assertion `-sizes[i] <= index && index < sizes[i] && "index out of bounds"` failed.'
  quiet: 'Assertion `idx_dim >= 0 && idx_dim < index_size && "index out of bounds"` failed.'
assert-compiled-index:
  log: 'c7x.py:41: unknown: block: [9,0,0], thread: [32,0,0] Assertion `index out of bounds: 0 <= tmp4 < 32000` failed.'
  says: size 32000
  quiet: 'tl.device_assert((0 <= tmp4) & (tmp4 < 32000), "index out of bounds: 0 <= tmp4 < 32000")'
assert-bce:
  log: 'Loss.cu:95: operator(): block: [0,0,0], thread: [5,0,0] Assertion `target_val >= zero && target_val <= one` failed.'
  says: a target outside
  quiet: 'ValueError: dropout probability has to be between 0 and 1, but got 2'
assert-sampling:
  log: 'TensorCompare.cu:110: _assert_async_cuda_kernel: block: [0,0,0], thread: [0,0,0] Assertion `probability tensor contains either `inf`, `nan` or element < 0` failed.'
  quiet: 'step 10: loss nan'
assert-bernoulli:
  log: 'DistributionTemplates.h:591: operator(): block: [0,0,0], thread: [0,0,0] Assertion `0 <= p4 && p4 <= 1` failed.'
  quiet: 'Assertion `input_val >= zero && input_val <= one` failed.'
assert-masked-scatter:
  log: 'masked_scatter_size_check: block: [0,0,0], thread: [0,0,0] Assertion `totalElements <= srcSize` failed.'
  quiet: inputs_embeds = inputs_embeds.masked_scatter(mask, features)
assert-repeat:
  log: 'Repeat.cu:30: compute_cuda_kernel: block: [0,0,0], thread: [0,0,0] Assertion `repeat >= 0` failed.'
  quiet: x = x.repeat_interleave(counts)
assert-other:
  log: 'ops.cu:12: my_kernel: block: [0,0,0], thread: [0,0,0] Assertion `width % 8 == 0` failed.'
  says: width % 8 == 0
  quiet: "python: host.cpp:12: main: Assertion `width % 8 == 0' failed."
device-side-assert:
  log: 'torch.AcceleratorError: CUDA error: device-side assert triggered'
  quiet: |
    RuntimeError: CUDA error: out of memory
    For debugging consider passing CUDA_LAUNCH_BLOCKING=1
    Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.
    Device-side assertions were explicitly omitted for this error check; the error probably arose while initializing the DSA handlers.
illegal-memory-access:
  log: 'RuntimeError: CUDA error: an illegal memory access was encountered'
  quiet: Illegal instruction (core dumped)
sanitizer-invalid-access:
  log: |
    ========= Invalid __global__ write of size 4 bytes
    =========     at fill(float *, int)+0x70 in fill.cu:9
    RuntimeError: CUDA error: unspecified launch failure
  says: write of 4 bytes at fill(float *, int)+0x70 in fill.cu:9
  quiet: '========= ERROR SUMMARY: 0 errors'
sanitizer-saw-nothing:
  log: '========= Error: Target application terminated before first instrumented API call'
  quiet: |
    RuntimeError: No CUDA GPUs are available
    ========= Error: Target application terminated before first instrumented API call
debugging-tool-missing:
  log: '/src: 4: exec: compute-sanitizer: not found'
  says: gpuimg build --debug
  quiet: '========= COMPUTE-SANITIZER'
launch-too-large:
  log: 'RuntimeError: CUDA error: invalid configuration argument'
  quiet: 'error: invalid configuration file'
cublas-failed:
  log: 'RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`'
  says: NOT_INITIALIZED
  quiet: |
    Assertion `srcIndex < srcSelectDimSize` failed.
    RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`
cudnn-failed:
  log: 'RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED'
  says: EXECUTION_FAILED
  quiet: |
    Assertion `t >= 0 && t < n_classes` failed.
    RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED
backward-nan:
  log: "RuntimeError: Function 'SqrtBackward0' returned nan values in its 0th output."
  says: SqrtBackward0
  quiet: Anomaly Detection has been enabled.
backward-inplace:
  log: 'RuntimeError: one of the variables needed for gradient computation has been modified by an inplace operation: [torch.FloatTensor [3]]'
  quiet: '(relu): ReLU(inplace=True)'
