cmake_minimum_required(VERSION 4.4)
project(kinema VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Movement primitives and path developments")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Kinema needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_VERSION}. scripts/quickstart installs it, from the distribution or from "
    "conda-forge. Then build in a new directory, with that compiler in the environment variable CXX.")
endif()

option(KINEMA_CLI "Build the command-line tool" ${PROJECT_IS_TOP_LEVEL})
option(KINEMA_PYTHON "Build the Python package" OFF)
option(KINEMA_CUDA "Build the development's kernels for NVIDIA GPUs" OFF)
option(KINEMA_TESTS "Build the tests" OFF)
option(KINEMA_BENCHMARKS "Build the benchmarks" OFF)
option(KINEMA_WERROR "Treat warnings as errors" OFF)
option(KINEMA_NATIVE "Build only the kernels that this CPU runs, and not a portable library" OFF)
set(KINEMA_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

include(cmake/unity.cmake)

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;$<$<BOOL:${KINEMA_WERROR}>:-Werror>>")
# Nothing reads errno or the floating-point flags. Keeping them makes a call of std::pow(x, 2), and
# keeps loops with a condition from being vectorised.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math>")
# GCC then seldom collects garbage, which saves a twentieth of its time.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=1000000>)
# For code that -O3 only makes slower to compile.
set(moderate_optimization $<$<CONFIG:Release>:-O2>)
if(KINEMA_SANITIZE)
  set(moderate_optimization -Og)
  # Optimising instrumented code takes longer than running it, and at -Og GCC raises false warnings
  # in its own headers. Checking each pointer takes a fifth of the build: a null one crashes anyway,
  # and the fuzzer checks alignment in the parsers, which are what casts bytes.
  set(sanitizer_options -fsanitize=${KINEMA_SANITIZE} -fno-sanitize=null,alignment
    -fno-sanitize-recover=all -g1 -w -UNDEBUG -D_GLIBCXX_ASSERTIONS -Og
    -DEIGEN_MALLOC_ALREADY_ALIGNED=1)  # Otherwise it allocates differently from the tests' code.
  add_compile_options(${sanitizer_options})
  add_link_options(-fsanitize=${KINEMA_SANITIZE})
endif()

include(cmake/layers.cmake)
include(cmake/kernels.cmake)

if(KINEMA_CUDA)
  include(cmake/cuda.cmake)
endif()
if(KINEMA_CLI)
  add_subdirectory(cli)
endif()
if(KINEMA_PYTHON)
  add_subdirectory(python)
endif()
if(KINEMA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(KINEMA_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()
