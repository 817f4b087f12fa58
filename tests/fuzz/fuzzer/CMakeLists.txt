# The libFuzzer program, built by scripts/fuzz. It is a separate project because only the layers that
# parse, validate and use the input are instrumented. The linker takes the others, such as the
# kernels, from an ordinary build of the library.
cmake_minimum_required(VERSION 4.4)
project(kinema_fuzzer LANGUAGES CXX)

set(KINEMA_LIBRARY "" CACHE FILEPATH "An ordinary build of libkinema.a")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
include(${root}/cmake/dependencies.cmake)

file(GLOB targets CONFIGURE_DEPENDS ${root}/tests/fuzz/targets/*.cpp)
add_executable(fuzzer main.cpp ${targets} ${root}/cli/notation.cpp)
set_target_properties(fuzzer PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_property(SOURCE ${targets} ${root}/cli/notation.cpp PROPERTY UNITY_GROUP targets)
foreach(layer core geometry io primitives recognition serialization)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/src/${layer}/*.cpp)
  target_sources(fuzzer PRIVATE ${sources})
  set_property(SOURCE ${sources} PROPERTY UNITY_GROUP ${layer})
endforeach()

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE ${sanitizers} -O1 -gline-tables-only)
target_link_options(fuzzer PRIVATE ${sanitizers})
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS KINEMA_INSTRUCTION_SETS=baseline
  FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
target_include_directories(fuzzer PRIVATE ${root}/include ${root}/src ${root}/cli ${root}/tests)
target_include_directories(fuzzer SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(fuzzer PRIVATE ${KINEMA_LIBRARY} Eigen3::Eigen
  nlohmann_json::nlohmann_json simdjson::simdjson Threads::Threads)
