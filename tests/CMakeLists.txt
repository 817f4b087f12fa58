add_library(allocation_counter OBJECT support/allocations.cpp)
target_include_directories(allocation_counter PRIVATE .)

# AddressSanitizer checks the library. The tests' own code is compiled as in any other build, so a
# compiler cache has it already. It takes longer to compile than to run, and least long at -Og.
if(KINEMA_SANITIZE MATCHES "address")
  get_directory_property(options COMPILE_OPTIONS)
  list(REMOVE_ITEM options ${sanitizer_options})
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}")
endif()
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Og>)

# Compiles the sources as the object library NAME_sources.
function(kinema_add_test_sources name)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]" OUTPUT_VARIABLE sources)
  add_library(${name}_sources OBJECT ${sources})
  target_include_directories(${name}_sources PRIVATE .)
  target_link_libraries(${name}_sources PUBLIC kinema_private GTest::gmock GTest::gtest_main)
  kinema_group_sources(${name}_sources)
endfunction()

# Makes the program test_NAME from the sources. It links the layers up to `last_layer` alone, so it
# builds without the rest. They come first, since the linker keeps the first copy of each template.
function(kinema_add_test_program name last_layer)
  kinema_add_test_sources(${name} ${ARGN})
  list(FIND kinema_layers ${last_layer} last_index)
  math(EXPR layer_count "${last_index} + 1")
  list(SUBLIST kinema_layers 0 ${layer_count} layers)
  list(TRANSFORM layers PREPEND kinema_)
  add_executable(test_${name})
  target_link_libraries(test_${name} PRIVATE ${layers} ${name}_sources)
endfunction()

# One program for each directory: build/tests/test_paths, and so on.
foreach(layer IN LISTS kinema_layers)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    kinema_add_test_program(${layer} ${layer} ${sources})
    target_link_libraries(test_${layer} PRIVATE allocation_counter)
    list(APPEND programs ${layer})
  endif()
endforeach()
target_compile_definitions(serialization_sources PRIVATE
  KINEMA_SAVED_MODELS="${CMAKE_CURRENT_SOURCE_DIR}/python/saved_models")

file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp fuzz/targets/*.cpp)
kinema_add_test_program(fuzz report ${sources} ../cli/notation.cpp)
target_include_directories(fuzz_sources PRIVATE ../cli)
target_compile_definitions(fuzz_sources PRIVATE KINEMA_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds")
list(APPEND programs fuzz)

if(KINEMA_CLI)
  file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
  kinema_add_test_program(cli report ${sources} ../cli/command.cpp)
  target_include_directories(cli_sources PRIVATE ../cli)
  add_dependencies(test_cli kinema_cli)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  target_compile_definitions(cli_sources PRIVATE
    KINEMA_PROGRAM="$<TARGET_FILE:kinema_cli>" KINEMA_EMULATOR="${emulator}")
  list(APPEND programs cli)
endif()

# The development's laws run on the CPU's kernels, and on the GPU's: emulated, or on a real one.
kinema_add_test_sources(laws laws/development_harness.cpp laws/laws_test.cpp)
target_link_libraries(test_paths PRIVATE laws_sources)
if(NOT KINEMA_SANITIZE)  # The sanitizers cannot follow the emulator from stack to stack.
  kinema_add_test_program(cuda_on_host paths cuda/device_backend.cpp cuda/device_scan_test.cpp cuda/emulator.cpp)
  target_link_libraries(test_cuda_on_host PRIVATE laws_sources)
  set_source_files_properties(cuda/emulator.cpp PROPERTIES COMPILE_OPTIONS -O1)
  list(APPEND programs cuda_on_host)
endif()
if(KINEMA_CUDA)
  kinema_add_test_program(cuda paths cuda/device_backend.cpp cuda/device_scan_test.cpp cuda/gpu.cu)
  target_link_libraries(test_cuda PRIVATE kinema_cuda laws_sources)
endif()

foreach(program IN LISTS programs)
  add_test(NAME ${program} COMMAND test_${program} --gtest_brief=1)
endforeach()

# Builds examples/SOURCE.cpp and runs it as a test, with any further arguments.
function(kinema_add_example name source)
  add_executable(example_${name} ../examples/${source}.cpp)
  target_link_libraries(example_${name} PRIVATE kinema)
  add_test(NAME ${name} COMMAND example_${name} ${ARGN})
endfunction()
kinema_add_example(robot_callback 03_robot_callback ${PROJECT_SOURCE_DIR}/examples/data/reach)
kinema_add_example(basic_promp basic_promp ${PROJECT_SOURCE_DIR}/examples/data/reach)
kinema_add_example(basic_development basic_development)

include(manual.cmake)
