# The GPU's kernels are a library of their own, kinema::cuda, so that nothing else needs CUDA. The
# runtime is linked statically and finds the driver only on first use.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
find_package(CUDAToolkit 12 REQUIRED)

# Each nvcc accepts host compilers up to some version, and C++20, so the kernels' files keep to that.
function(kinema_check_cuda_host_compiler is_accepted compiler)
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${compiler} -std=c++20 -E -x cu /dev/null
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${is_accepted} FALSE PARENT_SCOPE)
  endif()
endfunction()
if(NOT DEFINED ENV{CUDAHOSTCXX})
  find_program(CMAKE_CUDA_HOST_COMPILER
    NAMES ${CMAKE_CXX_COMPILER} g++-15 g++-14 g++-13 g++-12 g++-11 g++
    VALIDATOR kinema_check_cuda_host_compiler)
  if(NOT CMAKE_CUDA_HOST_COMPILER)
    message(FATAL_ERROR "nvcc ${CUDAToolkit_VERSION} accepts none of the installed C++ compilers. "
      "Install an older one, such as g++-12, or name it in CUDAHOSTCXX.")
  endif()
endif()
enable_language(CUDA)
# Otherwise programs would be linked against that compiler's older standard library.
list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX /gcc/)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 20)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--threads=2>")

add_library(kinema_cuda STATIC src/paths/device_development.cu src/paths/device_scan.cu)
add_library(kinema::cuda ALIAS kinema_cuda)
set_target_properties(kinema_cuda PROPERTIES EXPORT_NAME cuda)
target_include_directories(kinema_cuda PRIVATE src)
target_link_libraries(kinema_cuda PUBLIC kinema PRIVATE CUDA::cudart_static)
