#include "kinema/core/interpolation.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <tuple>

#include "kinema/core/trajectory.hpp"

namespace kinema {
namespace {

TEST(FindInterval, TakesTheLastOfEqualKnotsAndClampsOutsideTheirRange) {
  const Vector knots{{0.0, 1.0, 1.0, 5.0}};
  const auto locate = [&](double point) {
    const auto [index, next, fraction] = find_interval(knots, point);
    return std::tuple<int, int, double>(index, next, fraction);
  };
  EXPECT_EQ(locate(-1), std::tuple(0, 0, 0.0));
  EXPECT_EQ(locate(0.5), std::tuple(0, 1, 0.5));
  EXPECT_EQ(locate(1), std::tuple(2, 3, 0.0));
  EXPECT_EQ(locate(2), std::tuple(2, 3, 0.25));
  EXPECT_EQ(locate(5), std::tuple(3, 3, 0.0));
}

TEST(Interpolate, IsLinearBetweenKnotsAndConstantOutsideThem) {
  const Vector knots{{0.0, 1.0, 5.0}};
  const Vector values{{2.0, 4.0, -4.0}};
  EXPECT_EQ(interpolate(knots, values, -3), 2);
  EXPECT_EQ(interpolate(knots, values, 2), 2);
  EXPECT_EQ(interpolate(knots, values, 9), -4);
  EXPECT_EQ(interpolate(knots.head(1), values.head(1), 9), 2);
}

TEST(BridgeGaps, InterpolatesInTimeAndExtendsTheEndValues) {
  const Vector times{{0.0, 1.0, 2.0, 5.0, 6.0}};
  Matrix values = Matrix::Constant(5, 2, NAN);
  values(1, 0) = 2;
  values(3, 0) = 10;
  bridge_gaps(times, values, 0);
  EXPECT_EQ(Vector(values.col(0)), (Vector{{2.0, 2.0, 4.0, 10.0, 10.0}}));
  EXPECT_TRUE(values.col(1).array().isNaN().all());
  bridge_gaps(times, values, 1);
  EXPECT_TRUE(values.col(1).isZero());
}

TEST(ResampleUniformly, ReproducesALineFromUnevenRepeatedAndMissingSamples) {
  const Vector times{{0.0, 0.1, 0.1, 0.7, 1.0}};
  Matrix values = 3 * times.array() - 1;
  values(3, 0) = NAN;
  EXPECT_TRUE(resample_uniformly(times, values, 7).isApprox(Vector::LinSpaced(7, -1, 2)));
}

TEST(NormalizeTimes, MapsToTheUnitIntervalOrToZerosForZeroDuration) {
  const Matrix values = Matrix::Zero(3, 1);
  const Vector times = Vector{{0.0, 1.0, 4.0}}.array() + 1.7e9;
  EXPECT_EQ(normalize_times({times, values}), (Vector{{0.0, 0.25, 1.0}}));
  EXPECT_TRUE(normalize_times({Vector::Constant(3, 5), values}).isZero());
}

}  // namespace
}  // namespace kinema
