#include "laws/development_harness.hpp"
#include "support/errors.hpp"

namespace kinema::test {
namespace {

TEST(Development, TakesComplexGeneratorsForTheLinearGroups) {
  Random random(1);
  const Layer subject = Layer::random(Group::sl, false, {1, 2, 3}, random, true);
  const Paths paths{random_path(9, 2, 0.3, random)};
  EXPECT_LT(relative_error(subject.develop(paths), subject.oracle(paths)), 1e-13);
}

TEST(Development, SmallRotationsAreRightOnBothSidesOfTheClosedFormsReach) {
  Random random(1);
  const Layer subject = Layer::random(Group::so, false, {1, 1, 3}, random);
  for (const double angle : {1.57, 1.59}) {
    Matrix path(2, 1);
    path << 0, angle * std::sqrt(2.0) / subject.generators[0].norm();
    const Paths paths(16, path);
    EXPECT_LT(relative_error(subject.develop(paths), subject.oracle(paths)), 2e-15);
  }
}

TEST(Development, KeepsTheDigitsOfAStepThatShrinks) {
  const std::vector path{0.0F, -40.0F};
  const auto z = develop(PathBatch<float>({path}, 1),
                         Generators<float>(Group::gl, {1, 1, 1}, std::vector{1.0F}));
  EXPECT_NEAR(z[0] / std::exp(-40.0), 1, 1e-4);
}

TEST(Development, AnEmptyBatchGivesNothing) {
  Random random(1);
  const auto generators = Generators<float>::random(Group::so, {1, 2, 3}, random);
  EXPECT_TRUE(develop(PathBatch<float>({}, 0, 5, 2), generators).empty());
}

TEST(Development, NamesWhereItOverflows) {
  const std::vector calm{0.0F, 1.0F};
  const std::vector growing{0.0F, 30.0F, 60.0F, 90.0F, 91.0F};  // e⁹⁰ is past float's range.
  const Generators<float> gl(Group::gl, {1, 1, 1}, std::vector{1.0F});
  EXPECT_THAT([&] { develop(PathBatch<float>({calm, growing}, 1), gl); },
              refused_with<Overflow>("path 1 overflows float32 at sample 3"));

  const std::vector leap{0.0F, 1.0F, 1e9F};
  const Generators<float> so(Group::so, {1, 1, 2}, std::vector{0.0F, 1.0F, -1.0F, 0.0F});
  EXPECT_THAT([&] { develop(PathBatch<float>({leap}, 1), so); },
              refused_with<Overflow>("the step to sample 2 of path 0 has a rotation angle"));
}

TEST(Development, RefusesBadArguments) {
  Random random(1);
  const auto make = [&](Group group, Index size) {
    return Generators<double>::random(group, {1, 2, size}, random);
  };
  const std::vector<double> values(12);
  EXPECT_THAT([&] { make(Group::sp, 5); }, refused_with("sp needs an even matrix size"));
  EXPECT_THAT([&] { make(Group::su, 2); }, refused_with("needs complex generators"));
  EXPECT_THAT([&] { make(Group::so, 100'000); }, refused_with("exceeds the limit"));
  EXPECT_THAT([&] { parse_group("so3"); }, refused_with("choose so, u, su"));
  EXPECT_THAT([&] { develop(PathBatch<double>(values, 1, 4, 3), make(Group::so, 3)); },
              refused_with("the paths have 3 dimensions, but a channel has 2 generators"));
  EXPECT_THAT([&] { PathBatch<double>(values, 2, 3, 2, std::vector<Index>{3, 4}); },
              refused_with("the length of path 1 must be from 1 to 3, and is 4"));
  EXPECT_THAT(([&] { Generators<double>(Group::gl, {1, 2, 1}, std::vector<double>{1, NAN}); }),
              refused_with("generator 1 of channel 0"));
}

}  // namespace
}  // namespace kinema::test
