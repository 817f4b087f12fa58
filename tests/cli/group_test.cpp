#include <gmock/gmock.h>

#include <format>

#include "kinema/io/skill_library_file.hpp"
#include "support/program.hpp"

namespace kinema {
namespace {

class GroupCommand : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const double height : {1.0, -1.0, 1.02, -1.01, 0.97, -0.98}) {
      arguments.push_back(std::format("{}.csv", arguments.size()));
      program.write(
          arguments.back(),
          std::format("time,x,y\n0,0,0\n1,0.3,{0}\n2,0.5,{0}\n3,0.8,{0}\n4,1,0\n", height));
    }
  }

  test::Program program;
  std::vector<std::string> arguments{"group"};
};

TEST_F(GroupCommand, SeparatesTwoPathShapes) {
  EXPECT_THAT(program.run(arguments).out,
              ::testing::StartsWith("series,group\n1.csv,0\n2.csv,1\n3.csv,0\n"));
  arguments.emplace_back("--json");
  EXPECT_EQ(program.run(arguments).out, R"({
  "count": 2,
  "groups": [0,1,0,1,0,1],
  "series": ["1.csv","2.csv","3.csv","4.csv","5.csv","6.csv"]
}
)");
}

TEST_F(GroupCommand, SavesASkillForEachGroup) {
  arguments.insert(arguments.end(), {"-o", "skills.json"});
  const auto outcome = program.run(arguments);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const auto library = load<SkillLibrary>(program.path("skills.json"));
  ASSERT_THAT(library.labels(), ::testing::ElementsAre("0", "1"));
  EXPECT_NEAR(library.skill("0").mean(Vector::Constant(1, 2))(0, 1), 1, 0.1);
  EXPECT_NEAR(library.skill("1").mean(Vector::Constant(1, 2))(0, 1), -1, 0.1);

  arguments.back() = "1.csv";
  EXPECT_NE(program.run(arguments).status, 0);
  EXPECT_THAT(program.read("1.csv"), ::testing::StartsWith("time,x,y"));
}

}  // namespace
}  // namespace kinema
