# The library is an archive of one object library for each layer. A layer uses only those before it.
set(kinema_layers core kernels geometry io preprocessing paths primitives planning control
  recognition serialization report)

add_library(kinema)
add_library(kinema::kinema ALIAS kinema)
target_compile_features(kinema PUBLIC cxx_std_23)
target_include_directories(kinema PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(kinema PUBLIC Eigen3::Eigen PRIVATE Threads::Threads)

# What every layer, and whatever includes its private headers, is compiled with.
add_library(kinema_private INTERFACE)
target_include_directories(kinema_private INTERFACE include src)
target_link_libraries(kinema_private INTERFACE Eigen3::Eigen Threads::Threads)

foreach(layer IN LISTS kinema_layers)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${layer}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/kernels/(simd|development|signature|windows)/")
  add_library(kinema_${layer} OBJECT ${sources})
  target_link_libraries(kinema_${layer} PUBLIC kinema_private)
  kinema_group_sources(kinema_${layer})
  target_sources(kinema PRIVATE $<TARGET_OBJECTS:kinema_${layer}>)
endforeach()
target_include_directories(kinema_serialization SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(kinema_serialization PUBLIC nlohmann_json::nlohmann_json PRIVATE simdjson::simdjson)
target_link_libraries(kinema_planning PRIVATE tinyxml2::tinyxml2 ${yaml_cpp_target})
target_link_libraries(kinema PRIVATE simdjson::simdjson tinyxml2::tinyxml2 ${yaml_cpp_target})

# A compiler cache cannot share objects that depend on a precompiled header between directories.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_precompile_headers(kinema_core PRIVATE <Eigen/Core> <algorithm> <cmath> <filesystem>
    <format> <functional> <memory> <numeric> <optional> <ranges> <span> <string> <vector>)
  list(SUBLIST kinema_layers 1 -1 later_layers)
  foreach(layer IN LISTS later_layers)
    target_precompile_headers(kinema_${layer} REUSE_FROM kinema_core)
  endforeach()
endif()
