add_executable(benchmark_control control.cpp)
target_link_libraries(benchmark_control PRIVATE kinema benchmark::benchmark_main)

add_executable(benchmark_development development.cpp eigen_development.cpp)
target_link_libraries(benchmark_development PRIVATE kinema benchmark::benchmark_main)
# The peer gets every advantage. Only the benchmark, never the library, is built for this CPU alone.
target_compile_options(benchmark_development PRIVATE -O3 -march=native
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
