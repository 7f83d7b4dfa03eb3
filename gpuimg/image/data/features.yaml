# The parts of torch that a source build can leave out. --lean leaves out all of them.
#   switches  variables that are set to 0 without the feature
#   insist    variables that are set to 1 with it, and must then show as on in CMake's summary
#   check     what the final image must say
#   min_arch  it is left out unless an arch is at least this
cudnn:
  switches: [USE_CUDNN]
  insist: [USE_CUDNN]
  check: torch.backends.cudnn.is_available()
distributed:
  switches: [USE_DISTRIBUTED]
  insist: [USE_DISTRIBUTED]
  check: torch.distributed.is_available()
nccl:
  switches: [USE_NCCL]
  insist: [USE_NCCL, USE_SYSTEM_NCCL]
  check: torch.distributed.is_nccl_available()
  needs: distributed
flash-attention:
  switches: [USE_FLASH_ATTENTION]
  min_arch: "8.0"
efficient-attention:
  switches: [USE_MEM_EFF_ATTENTION]
  min_arch: "5.0"
compile: # Triton and the C compiler that it calls
  switches: []
  min_arch: "7.0"
profiler:
  switches: [USE_ITT, USE_KINETO]
mkldnn:
  switches: [USE_MKLDNN]
quantization:
  switches: [USE_FBGEMM, USE_FBGEMM_GENAI, USE_MSLK, USE_NNPACK, USE_PYTORCH_QNNPACK, USE_XNNPACK]
optional-libraries: # Each is used if the devel image has it.
  switches: [USE_CUDSS, USE_CUFILE, USE_CUSPARSELT, USE_MAGMA, USE_NUMA]
