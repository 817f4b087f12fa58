# CLI11 is slow to optimise, and its run time is negligible. This is linked last, since the linker
# keeps the first copy of each template, and an unoptimised std::string slows every command.
add_library(kinema_command_line STATIC command_line.cpp)
target_compile_options(kinema_command_line PRIVATE -O0)
target_compile_definitions(kinema_command_line PRIVATE KINEMA_VERSION="${PROJECT_VERSION}")
target_link_libraries(kinema_command_line PRIVATE kinema CLI11::CLI11)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/command_line.cpp$")
add_executable(kinema_cli ${sources})
target_compile_options(kinema_cli PRIVATE ${moderate_optimization})
set_target_properties(kinema_cli PROPERTIES UNITY_BUILD_BATCH_SIZE 0
  OUTPUT_NAME kinema RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(kinema_cli PRIVATE kinema kinema_command_line nlohmann_json::nlohmann_json
  Threads::Threads)
