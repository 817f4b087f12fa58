# A separate project that uses an installed Kinema. scripts/test builds it.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

find_package(kinema 0.1 REQUIRED)

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE kinema::kinema)
# Wider vectors than the library's change how Eigen aligns and frees memory, which must not matter.
# Without optimisation, Eigen's functions are also left for the linker to share between the two.
target_compile_options(consumer PRIVATE -march=native)

enable_testing()
add_test(NAME consumer COMMAND consumer)
