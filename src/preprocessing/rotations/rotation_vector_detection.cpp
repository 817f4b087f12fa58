#include <algorithm>
#include <cmath>
#include <numbers>

#include "geometry/tangent.hpp"
#include "kinema/core/text.hpp"
#include "preprocessing/rotations/rotation_detection.hpp"

// At half a turn, a rotation vector changes the sign of all three components, while Euler angles
// wrap one at a time. The test compares how well each explains the discontinuities.

namespace kinema::internal {
namespace {

struct DiscontinuityTest {
  Index count = 0;
  double vector_residual = 0;  // Summed over the discontinuities.
  double euler_residual = 0;

  void add_pair(const Tangent& previous, const Tangent& current) {
    if ((current - previous).norm() > std::numbers::pi) {
      ++count;
      vector_residual += (select_rotation_vector_branch(current, previous) - previous).norm();
      euler_residual +=
          (current - previous)
              .unaryExpr([](double step) { return std::remainder(step, 2 * std::numbers::pi); })
              .norm();
    }
  }
};

bool has_rotation_vector_names(std::span<const std::string> names, Index first) {
  for (Index axis = 0; axis < 3 && !names.empty(); ++axis) {
    const std::string name = to_lower_case(names[first + axis]);
    const std::size_t position = name.rfind(std::string{'r', static_cast<char>('x' + axis)});
    if (position == name.npos &&
        !contains_any_word(name, {"rotvec", "rotation_vector", "axis_angle"})) {
      return false;
    }
  }
  return !names.empty();
}

}  // namespace

std::optional<double> score_rotation_vector(std::span<const Trajectory> demonstrations, Index first,
                                            std::span<const std::string> names) {
  constexpr Index comparison_count = 8;
  const auto load_sample = [&](const Trajectory& motion, Index row) {
    return Tangent(&motion.values(row, first));
  };
  DiscontinuityTest test;
  double max_norm = 0;
  for (const Trajectory& motion : demonstrations) {
    Tangent previous = Tangent::Constant(NAN);
    for (Index row = 0; row < motion.length(); ++row) {
      if (const Tangent sample = load_sample(motion, row); !sample.hasNaN()) {
        max_norm = std::max(max_norm, sample.norm());
        test.add_pair(previous, sample);
        previous = sample;
      }
    }
    for (Index index = 0; index <= comparison_count; ++index) {
      const auto load_at_index = [&](const Trajectory& source) {
        return load_sample(source, index * (source.length() - 1) / comparison_count);
      };
      test.add_pair(load_at_index(demonstrations[0]), load_at_index(motion));
    }
  }
  const bool is_named = has_rotation_vector_names(names, first);
  const bool is_principal = max_norm <= 1.01 * std::numbers::pi;
  if (test.count == 0) {  // A via-point may still be on the other branch.
    return is_named && is_principal && max_norm > 0.75 * std::numbers::pi ? std::optional(1.0)
                                                                          : std::nullopt;
  }
  constexpr double max_mean_residual = 0.75;
  const double ratio = test.vector_residual / (test.euler_residual + 1e-12);
  const double max_ratio = is_named && is_principal ? 1.5 : 0.5;
  const bool is_accepted =
      ratio <= max_ratio && max_norm < 2 * std::numbers::pi &&
      test.vector_residual < max_mean_residual * static_cast<double>(test.count);
  return is_accepted ? std::optional(is_named ? ratio - max_ratio : ratio) : std::nullopt;
}

}  // namespace kinema::internal
