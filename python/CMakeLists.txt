find_package(Python 3.10 REQUIRED COMPONENTS Interpreter
  OPTIONAL_COMPONENTS Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_Development.Module_FOUND)
  message(FATAL_ERROR "The Python package needs Python's headers. To install them:\n"
    "    sudo apt-get install python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}-dev")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python package needs nanobind. To install it:\n"
    "    ${Python_EXECUTABLE} -m pip install nanobind")
endif()

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_kinema STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
kinema_group_sources(_kinema)
set(nanobind_library nanobind-static)
if(TARGET nanobind-static-abi3)
  set(nanobind_library nanobind-static-abi3)
endif()
set_target_properties(${nanobind_library} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(${nanobind_library} PRIVATE -Wno-shadow)
target_link_libraries(_kinema PRIVATE kinema)
if(KINEMA_CUDA)
  target_link_libraries(_kinema PRIVATE kinema_cuda)
  set_source_files_properties(bindings/device_development.cpp PROPERTIES COMPILE_DEFINITIONS KINEMA_CUDA)
endif()
set_source_files_properties(bindings/module.cpp PROPERTIES
  COMPILE_DEFINITIONS KINEMA_VERSION="${PROJECT_VERSION}")

set(package ${CMAKE_CURRENT_BINARY_DIR}/kinema)
set_target_properties(_kinema PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

# The stub generator imports the module, which a cross or sanitized build does not allow.
if(NOT CMAKE_CROSSCOMPILING AND NOT KINEMA_SANITIZE)
  nanobind_add_stub(_kinema_stub MODULE _kinema OUTPUT ${package}/_kinema.pyi
    PYTHON_PATH $<TARGET_FILE_DIR:_kinema> DEPENDS _kinema)
endif()

if(SKBUILD)
  install(TARGETS _kinema DESTINATION kinema COMPONENT python)
  install(FILES ${package}/_kinema.pyi DESTINATION kinema COMPONENT python OPTIONAL)
  install(TARGETS kinema_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  if(KINEMA_THIRD_PARTY_LICENSES)
    install(FILES ${KINEMA_THIRD_PARTY_LICENSES} DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT python)
  endif()
  return()
endif()

# The command reads Parquet, bags and the like through this script, which pip otherwise generates.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/kinema-decode
  CONTENT "#!${Python_EXECUTABLE}
import sys
sys.path.insert(0, '${CMAKE_CURRENT_BINARY_DIR}')
from kinema._formats.server import main
main()
"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# With links to the sources, PYTHONPATH=build/python is a package that follows each edit.
file(MAKE_DIRECTORY ${package})
file(GLOB links ${package}/*)
foreach(link IN LISTS links)
  if(NOT EXISTS ${link}) # Its source file was deleted.
    file(REMOVE ${link})
  endif()
endforeach()
file(GLOB modules CONFIGURE_DEPENDS kinema/*)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  if(NOT name STREQUAL "__pycache__")
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
  endif()
endforeach()
