#include <gmock/gmock.h>

#include <cmath>
#include <format>

#include "kinema/core/random.hpp"
#include "support/program.hpp"

namespace kinema {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class Compare : public ::testing::Test {
 protected:
  void write_arches(const std::string& directory, int count, double height) {
    for (int index = 0; index < count; ++index) {
      const double noisy_height = height + 0.05 * random_.normal();
      std::string text = "time,y\n";
      for (int row = 0; row <= 30; ++row) {
        text += std::format("{},{}\n", 0.1 * row,
                            noisy_height * std::sin(0.1 * row) + 0.002 * random_.normal());
      }
      program_.write(std::format("{}/{}.csv", directory, index), text);
    }
  }
  Random random_{0};
  test::Program program_;
};

TEST_F(Compare, DistinguishesSetsAndModels) {
  write_arches("left", 5, 1);
  write_arches("right", 5, -1);
  EXPECT_THAT(program_.run({"compare", "left", "right"}).out,
              StartsWith("different at the level 0.05: p = 0.00794\n"));  // 2 of 252 splits
  EXPECT_THAT(program_.run({"compare", "left", "left", "--json"}).out,
              ::testing::ContainsRegex("\"different\": ?false"));
  ASSERT_EQ(program_.run({"learn", "left", "-o", "left.json"}).status, 0);
  EXPECT_THAT(program_.run({"compare", "left.json", "left"}).out, StartsWith("no difference"));
  EXPECT_THAT(program_.run({"compare", "right", "left.json"}).out, StartsWith("different"));
}

TEST_F(Compare, RefusesTooFewSeries) {
  write_arches("few", 3, 1);
  const auto outcome = program_.run({"compare", "few", "few"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("too few series"));
}

}  // namespace
}  // namespace kinema
