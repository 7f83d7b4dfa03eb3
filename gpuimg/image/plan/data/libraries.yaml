# The libraries that official wheels link beside CUDA's own. cuda/data/torch.yaml says which wheel has which.
#   title       its name in a plan
#   features    a source build has it with all of these
#   min_arch    and if an arch is at least this
#   platform    the only CPU that it exists for
#   packages    what the package index offers it as; {cuda} is the toolkit's major
#   min_cuda    the oldest toolkit that has those packages
#   in_toolkit  it comes with the devel image
#   variables   what torch is compiled with to use it. A user who gives one another value takes the library over.
#   raises      where it cannot be had, the calls that fail, each with the releases of torch in which it does
mkl:
  title: MKL
  features: [mkl]
  platform: x86_64
  packages: [mkl-include, mkl-static]
  variables: {BLAS: MKL}
cudnn:
  title: cuDNN
  features: [cudnn]
  packages: ["nvidia-cudnn-cu{cuda}"]
  variables: {CUDNN_ROOT_DIR: /usr/local, USE_CUDNN: "1"}
nccl:
  title: NCCL
  features: [nccl]
  packages: ["nvidia-nccl-cu{cuda}"]
  variables: {NCCL_ROOT_DIR: /usr/local, USE_NCCL: "1", USE_SYSTEM_NCCL: "1"}
cusparselt:
  title: cuSPARSELt
  features: [optional-libraries]
  min_arch: "8.0"
  packages: ["nvidia-cusparselt-cu{cuda}"]
  min_cuda: "12.0"
  variables: {CUSPARSELT_ROOT_DIR: /usr/local, USE_CUSPARSELT: "1"}
  raises: {torch.sparse.to_sparse_semi_structured: ""}
nvshmem:
  title: NVSHMEM
  features: [distributed, optional-libraries]
  min_arch: "7.0"
  packages: ["nvidia-nvshmem-cu{cuda}"]
  variables: {NVSHMEM_HOME: /usr/local, USE_NVSHMEM: "1"}
cufile:
  title: cuFile
  features: [optional-libraries]
  in_toolkit: true
  variables: {USE_CUFILE: "1"}
magma: # PyTorch compiles its own, and publishes it in no index.
  title: MAGMA
  features: [optional-libraries]
  platform: x86_64
  raises:
    torch.linalg.eig: <2.10
    torch.linalg.eigvals: <2.10
    torch.linalg.ldl_factor of a complex Hermitian matrix: <2.16
