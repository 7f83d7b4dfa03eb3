cmake_minimum_required(VERSION 3.27)
set(CMAKE_CUDA_ARCHITECTURES OFF)
# Testing the compilers would take longer than the build.
set(CMAKE_CXX_COMPILER_FORCED ON)
set(CMAKE_CUDA_COMPILER_FORCED ON)
project(small_torch CXX CUDA)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/torch/lib)

# As in torch, a missing cuDNN is only switched off.
find_path(CUDNN cudnn.h)
if(NOT CUDNN)
  set(USE_CUDNN OFF)
endif()
message(STATUS "    USE_CUDNN           : ${USE_CUDNN}")

string(APPEND CMAKE_CUDA_FLAGS " $ENV{TORCH_NVCC_FLAGS}")
set(archs $ENV{TORCH_CUDA_ARCH_LIST})
foreach(arch IN LISTS archs)
  if(NOT arch MATCHES "^([0-9]+)\\.([0-9][af]?)(\\+PTX)?$")
    message(FATAL_ERROR "Unknown CUDA Architecture Name ${arch} in CUDA_SELECT_NVCC_ARCH_FLAGS")
  endif()
  set(code ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
  string(APPEND CMAKE_CUDA_FLAGS " -gencode arch=compute_${code},code=sm_${code}")
  string(APPEND flags " sm_${code}")
  if(CMAKE_MATCH_3)
    string(APPEND CMAKE_CUDA_FLAGS " -gencode arch=compute_${code},code=compute_${code}")
    string(APPEND flags " compute_${code}")
  endif()
endforeach()

add_library(torch_cpu SHARED csrc/dot.cpp)
target_link_libraries(torch_cpu openblas)

add_library(torch_cuda SHARED csrc/add.cu csrc/flags.cpp)
set_source_files_properties(csrc/flags.cpp PROPERTIES COMPILE_DEFINITIONS "ARCH_FLAGS=\"${flags}\"")
set_target_properties(torch_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Shared)

# Lets a test stop the build between its two halves.
add_custom_target(halfway COMMAND sh -c "echo halfway; sleep 0$ENV{PAUSE_SECONDS}" DEPENDS torch_cpu VERBATIM)
add_dependencies(torch_cuda halfway)
