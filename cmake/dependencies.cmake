# The system's copy of each dependency is used where there is one; otherwise it is downloaded.
# This comes before Kinema's compiler options, so that those do not reach a downloaded copy.
include(FetchContent)

set(dependencies "")
set(missing_packages "")
macro(kinema_declare name apt_package repository tag)
  list(APPEND dependencies ${name})
  string(TOUPPER ${name} upper_name)
  if(NOT FETCHCONTENT_SOURCE_DIR_${upper_name})
    find_package(${name} CONFIG QUIET)
    if(NOT ${name}_FOUND)
      string(APPEND missing_packages " ${apt_package}")
    endif()
  endif()
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW TRUE
    SYSTEM FIND_PACKAGE_ARGS CONFIG)
endmacro()

# No version is asked of Eigen, because a request for 3.4 rejects Eigen 5.
kinema_declare(Eigen3 libeigen3-dev https://gitlab.com/libeigen/eigen.git 5.0.1)
kinema_declare(nlohmann_json nlohmann-json3-dev https://github.com/nlohmann/json.git v3.12.0)
kinema_declare(simdjson libsimdjson-dev https://github.com/simdjson/simdjson.git v4.6.11)
kinema_declare(tinyxml2 libtinyxml2-dev https://github.com/leethomason/tinyxml2.git 11.0.0)
kinema_declare(yaml-cpp libyaml-cpp-dev https://github.com/jbeder/yaml-cpp.git yaml-cpp-0.9.0)
# xxHash is used as a header, and Debian's package of it has no CMake configuration.
find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  kinema_declare(xxHash libxxhash-dev https://github.com/Cyan4973/xxHash.git v0.8.3)
endif()
if(KINEMA_CLI)
  kinema_declare(CLI11 libcli11-dev https://github.com/CLIUtils/CLI11.git v2.7.2)
endif()
if(KINEMA_TESTS)
  kinema_declare(GTest libgmock-dev https://github.com/google/googletest.git v1.18.0)
endif()
if(KINEMA_BENCHMARKS)
  kinema_declare(benchmark libbenchmark-dev https://github.com/google/benchmark.git v1.9.5)
endif()
if(missing_packages)
  message(NOTICE "Some libraries are not installed, so they will be downloaded, which needs git and a "
    "network. To install them instead:\n    sudo apt-get install${missing_packages}")
endif()

# Of the downloaded copies, only those that an installed Kinema needs are installed with it.
set(EIGEN_BUILD_CMAKE_PACKAGE ON)
set(YAML_CPP_INSTALL ON)
set(INSTALL_GTEST OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
set(BENCHMARK_ENABLE_TESTING OFF)

find_package(Threads REQUIRED)
FetchContent_MakeAvailable(${dependencies})
# Before version 0.8, yaml-cpp's target has no namespace.
set(yaml_cpp_target yaml-cpp)
if(TARGET yaml-cpp::yaml-cpp)
  set(yaml_cpp_target yaml-cpp::yaml-cpp)
endif()
if(NOT XXHASH_INCLUDE_DIR)
  set(XXHASH_INCLUDE_DIR ${xxhash_SOURCE_DIR})
endif()
if(Eigen3_VERSION AND Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Kinema needs Eigen 3.4 or later, and found ${Eigen3_VERSION}")
endif()
