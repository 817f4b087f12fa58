#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "support/scratch.hpp"

namespace kinema::test {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// Runs the `kinema` program in a temporary folder of its own.
class Program : public Scratch {
 public:
  [[nodiscard]] Outcome run(const std::vector<std::string>& arguments) const {
    std::string line =
        "cd " + for_shell(path().string()) + " && " KINEMA_EMULATOR " " + for_shell(KINEMA_PROGRAM);
    for (const std::string& argument : arguments) {
      line += ' ' + for_shell(argument);
    }
    line += " </dev/null >.out 2>.err";
    // NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe)
    const int status = std::system(line.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".out"), read(".err")};
  }

 private:
  static std::string for_shell(const std::string& word) {
    std::string quoted = "'";
    for (const char byte : word) {
      quoted += byte == '\'' ? std::string("'\\''") : std::string(1, byte);
    }
    return quoted + "'";
  }
};

}  // namespace kinema::test
