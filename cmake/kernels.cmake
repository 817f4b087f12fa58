# Builds the kernels once for each instruction set, and adds them to the `kernels` layer.
set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  set(instruction_sets baseline avx2 avx512)
  set(avx2_flags -mavx2 -mfma)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
  if(KINEMA_NATIVE)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null
      OUTPUT_VARIABLE native_macros COMMAND_ERROR_IS_FATAL ANY)
    if(native_macros MATCHES __AVX512VL__)
      set(instruction_sets avx512)
    elseif(native_macros MATCHES __AVX2__ AND native_macros MATCHES __FMA__)
      set(instruction_sets avx2)
    else()
      set(instruction_sets baseline)
    endif()
  endif()
endif()
list(JOIN instruction_sets "," enumerators)
target_compile_definitions(kinema_private INTERFACE KINEMA_INSTRUCTION_SETS=${enumerators})

file(GLOB simd_sources CONFIGURE_DEPENDS src/kernels/simd/*.cpp)
file(GLOB development_sources CONFIGURE_DEPENDS src/kernels/development/*.cpp)
file(GLOB signature_sources CONFIGURE_DEPENDS src/kernels/signature/*.cpp src/kernels/windows/*.cpp)
list(APPEND signature_sources src/kernels/simd/samples.cpp)

# These loops are unrolled by hand, so -O3 only makes them slower to compile. Left to itself, GCC
# works out every address of a tile ahead of its loop and spills them, which costs a tenth.
set(development_options ${moderate_optimization})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND development_options -fno-ivopts -fno-tree-loop-im -fno-move-loop-invariants
    --param=sra-max-scalarization-size-Ospeed=2048)
endif()
set_source_files_properties(${development_sources} PROPERTIES COMPILE_OPTIONS "${development_options}")
set_source_files_properties(${signature_sources} PROPERTIES COMPILE_OPTIONS ${moderate_optimization})

# The tests of a single layer link this in place of the whole library.
add_library(kinema_dispatched_kernels STATIC EXCLUDE_FROM_ALL)
set_target_properties(kinema_dispatched_kernels PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(kinema_kernels INTERFACE kinema_dispatched_kernels)

foreach(instruction_set IN LISTS instruction_sets)
  set(target kinema_${instruction_set})
  add_library(${target} OBJECT ${development_sources} ${simd_sources} ${signature_sources})
  target_include_directories(${target} PRIVATE include src)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE KINEMA_INSTRUCTION_SET=${instruction_set})
  target_compile_options(${target} PRIVATE ${${instruction_set}_flags} -ffp-contract=fast
    $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  set(objects $<TARGET_OBJECTS:${target}>)
  # The linker keeps one copy of each inline function, and may pick the AVX-512 one for callers that
  # run on any CPU. So each wide build is first linked into a single object, in which every symbol
  # but its kernel tables is made local. That takes GNU's linker, whichever links the rest.
  if(NOT instruction_set STREQUAL "baseline")
    if(KINEMA_SANITIZE)  # malloc aligns to 16 bytes, which is too few for these vectors.
      target_compile_options(${target} PRIVATE -UEIGEN_MALLOC_ALREADY_ALIGNED)
    endif()
    set(sealed ${PROJECT_BINARY_DIR}/${target}.o)
    add_custom_command(OUTPUT ${sealed}
      COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -fuse-ld=bfd -Wl,--force-group-allocation
              ${objects} -o ${sealed}
      COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=_ZN6kinema7kernels12kernel_table*
              ${sealed}
      DEPENDS ${target} ${objects}
      COMMAND_EXPAND_LISTS VERBATIM)
    set(objects ${sealed})
  endif()
  target_sources(kinema_dispatched_kernels PRIVATE ${objects})
  target_sources(kinema PRIVATE ${objects})
endforeach()
