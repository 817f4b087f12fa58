#include <exception>
#include <iostream>
#include <new>

#include "command.hpp"
#include "console.hpp"
#include "output.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

int main(int argc, char** argv) {
  using namespace kinema::cli;
#ifdef __GLIBC__
  // The allocator keeps freed matrices for reuse. glibc adapts to these thresholds by itself, but a
  // short command spends a fifth of its time on page faults until then.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // NOLINT(concurrency-mt-unsafe): no thread has started.
  mallopt(M_TRIM_THRESHOLD, 64 << 20);  // NOLINT(concurrency-mt-unsafe)
#endif
  try {
    std::vector<Command> commands{
        // In the order of the help.
        make_inspect_command(),  make_learn_command(),   make_generate_command(),
        make_blend_command(),    make_chain_command(),   make_train_command(),
        make_classify_command(), make_segment_command(), make_features_command(),
        make_compare_command(),  make_group_command(),   make_complete_command(),
        make_report_command(),
    };
    for (Command& command : commands) {
      command = add_output_guard(std::move(command));
    }
    return run_command_line(commands, argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "kinema: error: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "kinema: error: " << escape_control_characters(error.what()) << '\n';
  }
  return 1;
}
