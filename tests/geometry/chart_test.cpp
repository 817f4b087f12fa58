#include "kinema/geometry/chart.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "geometry/chart_fit.hpp"
#include "geometry/tangent.hpp"
#include "support/errors.hpp"

namespace kinema::internal {
namespace {

const QuaternionColumns wxyz{{0, 1, 2, 3}, true};

// On both sides of the switch between the Taylor series and the closed form, and beyond π.
constexpr std::array test_angles{0.0, 1e-9, 0.3, 0.999, 1.001, 2.5, 5.0};

Tangent make_rotation_vector(double angle) {
  return angle * Tangent(2, -1, 2) / 3;
}

TEST(Tangent, ExponentialIsTheAxisAngleQuaternionAndLogarithmInvertsIt) {
  for (const double angle : test_angles) {
    const double sine = std::sin(angle / 2) / 3;
    const Quaternion expected(std::cos(angle / 2), 2 * sine, -sine, 2 * sine);
    EXPECT_LT((exponential(wxyz, make_rotation_vector(angle)) - expected).norm(), 1e-14);
    EXPECT_LT((logarithm(wxyz, 0.9 * expected) - make_rotation_vector(angle)).norm(), 1e-13);
  }
}

TEST(Tangent, JacobiansMatchFiniteDifferences) {
  constexpr double step = 1e-5;
  const Tangent velocity(0.3, 0.7, -0.2);
  const Tangent acceleration(-0.5, 0.1, 0.4);
  for (const double angle : test_angles) {
    const Tangent position = make_rotation_vector(angle);
    const auto evaluate = [&](double time) {
      return compute_jacobians(wxyz,
                               {position + time * velocity + time * time / 2 * acceleration,
                                velocity + time * acceleration, acceleration},
                               2);
    };
    const auto jacobians = evaluate(0);
    for (Index axis = 0; axis < 3; ++axis) {
      const Tangent offset = step * Tangent::Unit(axis);
      const Quaternion difference =
          exponential(wxyz, position + offset) - exponential(wxyz, position - offset);
      EXPECT_LT((jacobians[0].col(axis) - difference / (2 * step)).norm(), 1e-9) << angle;
    }
    for (Index order = 1; order <= 2; ++order) {
      const TangentJacobian difference = evaluate(step)[order - 1] - evaluate(-step)[order - 1];
      EXPECT_LT((jacobians[order] - difference / (2 * step)).norm(), 1e-9) << angle;
    }
    const Eigen::Matrix3d product = compute_inverse_jacobian(wxyz, position) * jacobians[0];
    EXPECT_TRUE(product.isIdentity(1e-12)) << angle;
  }
}

TEST(Tangent, VolumeRatioIsTheHaarDensity) {
  for (const double angle : {0.3, 2.5, 5.0}) {
    EXPECT_NEAR(compute_volume_ratio(make_rotation_vector(angle)),
                2 * (1 - std::cos(angle)) / (angle * angle), 1e-13);
  }
}

TEST(Chart, AngularVelocityAboutAFixedAxisIsTheCoordinateVelocity) {
  const Chart chart(4, {wxyz}, {});
  const std::array position{0.0, 1.2, 0.0};
  const std::array velocity{0.0, -0.7, 0.0};
  std::array<double, 4> quaternion{};
  std::array<double, 4> derivative{};
  chart.to_columns(quaternion, position);
  chart.to_columns(derivative, position, velocity);
  EXPECT_THAT(angular_velocity(wxyz, quaternion, derivative),
              testing::Pointwise(testing::DoubleNear(1e-14), velocity));
}

TEST(Chart, RejectsOverlappingAndOutOfRangeColumns) {
  EXPECT_THAT([] { Chart(5, {wxyz}, {{3, 360}}); }, test::refused_with("more than one rotation"));
  EXPECT_THAT([] { Chart(3, {wxyz}, {}); }, test::refused_with("there are 3 columns"));
}

TEST(ChartFit, RemovesSignFlipsAndWrapsAndCentresTheFrame) {
  constexpr Index length = 21;
  Matrix continuous(length, 5);
  Matrix recorded(length, 5);
  for (Index row = 0; row < length; ++row) {
    const Quaternion value =
        exponential(wxyz, make_rotation_vector(0.1 * static_cast<double>(row)));
    const double degrees = 150 + 5 * static_cast<double>(row);
    continuous.row(row) << value.transpose(), degrees;
    recorded.row(row) << (row % 3 == 1 ? -1 : 1) * value.transpose(), std::remainder(degrees, 360);
  }
  std::vector recordings(2, Trajectory::evenly_spaced(recorded));
  recordings[1].values.leftCols(4) *= -1;
  recordings[1].values.col(4).array() += 720;

  Chart chart(5, {wxyz}, {{4, 360}});
  for (const Trajectory& motion : fit_chart(chart, recordings, {})) {
    // The rotation of 2 radians about a fixed axis becomes one coordinate from −1 to 1.
    EXPECT_LT((motion.values.col(1) - Vector::LinSpaced(length, -1, 1)).norm(), 1e-12);
    EXPECT_TRUE(motion.values.rightCols(2).isZero(0));
    EXPECT_LT((convert_to_columns(chart, motion.values) - continuous).norm(), 1e-12);
  }
  const Matrix reapplied = apply_chart(chart, std::span(recordings).last(1))[0].values;
  EXPECT_LT((reapplied.col(1) - Vector::LinSpaced(length, -1, 1)).norm(), 1e-12);
}

}  // namespace
}  // namespace kinema::internal
