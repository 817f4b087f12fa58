#include <gtest/gtest.h>

#include <filesystem>

#include "fuzz/targets.hpp"
#include "kinema/core/error.hpp"
#include "kinema/io/files.hpp"

namespace kinema {
namespace {

// Empty where the target accepts the input.
std::string get_error_message(void (*target)(std::string_view), std::string_view input) try {
  target(input);
  return {};
} catch (const Error& error) {
  return error.what();
}

// A seed that is refused by mistake gives no coverage beyond the parser.
TEST(FuzzSeeds, AreAcceptedUnlessTheirNameSaysRefused) {
  for (const auto& [name, target] : fuzz::targets) {
    for (const auto& seed : std::filesystem::directory_iterator(KINEMA_SEEDS "/" + name)) {
      SCOPED_TRACE(seed.path());
      const std::string message = get_error_message(target, read_file(seed.path()));
      EXPECT_EQ(!message.empty(), seed.path().filename().string().starts_with("refused_"))
          << message;
      EXPECT_EQ(message.find("checksum"), std::string::npos) << message;
    }
  }
}

}  // namespace
}  // namespace kinema
