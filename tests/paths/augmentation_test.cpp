#include "kinema/paths/augmentation.hpp"

#include <gtest/gtest.h>

#include "support/errors.hpp"

namespace kinema {
namespace {

TEST(Augmentation, AddsTimeAndBasePoint) {
  const Matrix path{{1, 2}, {3, 4}};
  EXPECT_EQ(augment(Vector{{0.5, 2.0}}, path, {.time = true}), Matrix({{0.5, 1, 2}, {2, 3, 4}}));
  EXPECT_EQ(augment(Vector(), path, {.base_point = true}), Matrix({{0, 0}, {1, 2}, {3, 4}}));
  EXPECT_THAT([&] { augment(Vector::Zero(3), path, {.time = true}); },
              test::refused_with("2 samples but 3"));
}

TEST(Augmentation, RunningSumIntegratesALineExactlyAtUnevenTimes) {
  const Vector times{{0.0, 0.25, 1.0, 1.0, 4.0}};
  const Matrix line = 2 * times.array() + 3;
  const Matrix integral = times.array().square() + 3 * times.array();
  EXPECT_EQ(augment(times, line, {.running_sum = true}), integral);
}

}  // namespace
}  // namespace kinema
