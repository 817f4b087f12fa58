# Installs the tool, and the library as the package that find_package(kinema) finds.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kinema)

install(TARGETS kinema EXPORT kinema-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# Only the command line uses serialization/json.hpp, which needs nlohmann/json.
install(DIRECTORY include/kinema TYPE INCLUDE PATTERN serialization EXCLUDE)
install(EXPORT kinema-targets NAMESPACE kinema:: DESTINATION ${package_folder})
install(FILES LICENSE TYPE DOC)
if(KINEMA_CUDA)
  install(TARGETS kinema_cuda EXPORT kinema-cuda-targets)
  install(EXPORT kinema-cuda-targets NAMESPACE kinema:: DESTINATION ${package_folder})
endif()
if(KINEMA_CLI)
  install(TARGETS kinema_cli)
endif()

write_basic_package_version_file(kinema-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/kinema-config.cmake ${PROJECT_BINARY_DIR}/kinema-config-version.cmake
  DESTINATION ${package_folder})
