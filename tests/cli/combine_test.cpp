#include <gmock/gmock.h>

#include <format>

#include "kinema/io/promp_file.hpp"
#include "support/program.hpp"

namespace kinema {
namespace {

TEST(Combine, BlendsAndChainsModelFiles) {
  const test::Program program;
  for (const int start : {0, 1}) {
    std::string table = "time,x\n";
    for (int tick = 0; tick <= 50; ++tick) {
      table += std::format("{},{}\n", tick / 50.0, start + tick / 50.0);
    }
    program.write("demo.csv", table);
    ASSERT_EQ(program.run({"learn", "demo.csv", "-o", std::format("{}.json", start)}).status, 0);
  }
  const auto evaluate_mean = [&](const char* name) {
    const auto model = load<ProMP>(program.path(name));
    return model.mean(Vector::LinSpaced(3, 0, model.duration()));
  };
  ASSERT_EQ(program.run({"chain", "0.json", "1.json", "-o", "chain.json"}).status, 0);
  EXPECT_LT((evaluate_mean("chain.json") - Vector::LinSpaced(3, 0, 2)).norm(), 0.02);
  const auto blended = program.run({"blend", "0.json", "1.json", "--activation", "30%:1,70%:0",
                                    "--activation", "0.3:0,0.7:1", "-o", "blend.json"});
  ASSERT_EQ(blended.status, 0) << blended.err;
  EXPECT_LT((evaluate_mean("blend.json") - Vector::LinSpaced(3, 0, 2)).norm(), 0.02);
  EXPECT_THAT(program.run({"blend", "0.json", "--activation", "0:1,2", "-o", "bad.json"}).err,
              ::testing::HasSubstr("a knot is TIME:VALUE"));
}

}  // namespace
}  // namespace kinema
