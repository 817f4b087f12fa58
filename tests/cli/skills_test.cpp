#include <gmock/gmock.h>

#include <format>

#include "kinema/io/read.hpp"
#include "support/program.hpp"

namespace kinema {
namespace {

using ::testing::HasSubstr;

// The first `rows` of the 21 on a parabola that ends at (1, `height`).
std::string make_parabola_csv(double height, int rows = 21) {
  std::string text = "time,x,y\n";
  for (int row = 0; row < rows; ++row) {
    text += std::format("{},{},{}\n", row / 10.0, row / 20.0, height * row * row / 400);
  }
  return text;
}

TEST(SkillCommands, LearnALibraryAndCompleteOnlyKnownSkills) {
  const test::Program program;
  for (const double height : {0.9, 1.0, 1.1}) {
    program.write(std::format("skills/up/{}.csv", height), make_parabola_csv(height));
    program.write(std::format("skills/down/{}.csv", height), make_parabola_csv(-height));
  }
  ASSERT_EQ(program.run({"learn", "skills", "--model", "library", "-o", "library.json"}).status, 0);

  program.write("begun.csv", make_parabola_csv(-1, 11));
  EXPECT_THAT(program.run({"complete", "library.json", "begun.csv", "-o", "rest.csv"}).err,
              HasSubstr("skill: down"));
  const Trajectory rest = read(program.path("rest.csv"));
  EXPECT_THAT(rest.names, ::testing::ElementsAre("x", "y", "x_std", "y_std"));
  EXPECT_NEAR(rest.values(0, 1), -0.25, 1e-8);
  EXPECT_NEAR(rest.values(rest.length() - 1, 1), -1, 0.1);
  EXPECT_NEAR(rest.duration(), 1, 0.15);

  ASSERT_EQ(program.run({"group", "skills/down", "skills/up", "-o", "found.json"}).status, 0);
  EXPECT_THAT(program.run({"complete", "found.json", "begun.csv"}).err, HasSubstr("skill: 0"));

  program.write("odd.csv", make_parabola_csv(30));
  EXPECT_THAT(program.run({"complete", "library.json", "odd.csv"}).err, HasSubstr("none of these"));
  EXPECT_THAT(program.run({"learn", "skills/up", "--model", "library", "-o", "one.json"}).err,
              HasSubstr("needs labels"));
}

}  // namespace
}  // namespace kinema
