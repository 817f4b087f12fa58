#include <algorithm>
#include <cmath>
#include <utility>

#include "kinema/core/interpolation.hpp"
#include "kinema/core/require.hpp"
#include "kinema/primitives/combine.hpp"
#include "planning/combining/events.hpp"
#include "planning/combining/gaussian_product.hpp"
#include "planning/combining/requirements.hpp"
#include "primitives/correction/requirements.hpp"

namespace kinema {
namespace {

// The minimum duration of a transition between operands, as a fraction of the shortest one's.
constexpr double min_blend_transition = 0.1;
// Below this normalised activation, an operand's exact constraints are dropped.
constexpr double min_constraint_activation = 0.01;
// Relative to the maximum sum of the activations. The variance grows as the sum decreases.
constexpr double min_activation_sum = 1e-4;

// Convolves each column with a triweight kernel. Odd reflection preserves the end values.
Matrix convolve_triweight(const Matrix& values, Index radius) {
  const Index last = values.rows() - 1;
  Vector kernel = (1 - Eigen::ArrayXd::LinSpaced(2 * radius + 1, -1, 1).square()).cube();
  kernel /= kernel.sum();
  Matrix padded(values.rows() + 2 * radius, values.cols());
  padded.middleRows(radius, values.rows()) = values;
  for (Index offset = 1; offset <= radius; ++offset) {
    padded.row(radius - offset) = 2 * values.row(0) - values.row(offset);
    padded.row(radius + last + offset) = 2 * values.row(last) - values.row(last - offset);
  }
  Matrix result = Matrix::Zero(values.rows(), values.cols());
  for (Index tap = 0; tap < kernel.size(); ++tap) {
    result += kernel[tap] * padded.middleRows(tap, values.rows());
  }
  return result;
}

// The curvature of a smooth ramp is about 2 slope² / height, and that of a corner is much larger.
bool is_smooth(const Matrix& values, double max_step) {
  const Matrix differences = internal::compute_row_differences(values);
  const double slope = differences.cwiseAbs().maxCoeff();
  const double curvature = internal::compute_row_differences(differences).cwiseAbs().maxCoeff();
  const double height = (values.colwise().maxCoeff() - values.colwise().minCoeff()).maxCoeff();
  return height < 1e-9 || (slope <= 0.7 * max_step && curvature <= 0.7 * max_step * max_step &&
                           curvature * height <= 6 * slope * slope);
}

// (time, operand)
Matrix sample_activations(std::span<const Activation> activations, const Vector& times) {
  Matrix values(times.size(), std::ssize(activations));
  for (Index index = 0; index < values.cols(); ++index) {
    for (Index row = 0; row < values.rows(); ++row) {
      const double value = activations[index](times[row]);
      require(std::isfinite(value) && value >= 0,
              "activation {} is {} at {:.6g} s, and must be finite and >= 0", index + 1, value,
              times[row]);
      values(row, index) = value;
    }
  }
  return values;
}

// Smooths steps and corners until no normalised activation changes by more than `max_step` between
// adjacent times.
Matrix smooth_activations(const Matrix& values, const Vector& times, double max_step) {
  const Vector sums = values.rowwise().sum();
  Index min_row = 0;
  const double min_sum = sums.minCoeff(&min_row);
  require(min_sum > min_activation_sum * sums.maxCoeff(),
          "no primitive is active at {:.6g} s: the activations there sum to {:.3g}", times[min_row],
          min_sum);
  for (auto radius = static_cast<Index>(0.25 / max_step) + 2;; radius += radius / 4 + 1) {
    const Matrix normalized =
        convolve_triweight(sums.cwiseInverse().asDiagonal() * values, radius).cwiseMax(0);
    if (is_smooth(normalized, max_step) || 3 * radius >= values.rows()) {
      const Vector smooth_sums =
          convolve_triweight(sums.array().log().matrix(), radius).array().exp();
      return smooth_sums.asDiagonal() * normalized;
    }
  }
}

// The ends at which every active operand is at rest.
RestEnds find_common_rest(const internal::OperandSet& operands,
                          std::span<const Activation> activations, double duration) {
  const Matrix values = sample_activations(activations, Vector::LinSpaced(2, 0, duration));
  const Vector thresholds = min_constraint_activation * values.rowwise().mean();
  RestEnds rest{true, true};
  for (Index index = 0; index < values.cols(); ++index) {
    const RestEnds& operand_rest = operands.items[index].rest;
    rest.start = rest.start && (operand_rest.start || values(0, index) < thresholds[0]);
    rest.end = rest.end && (operand_rest.end || values(1, index) < thresholds[1]);
  }
  return rest;
}

}  // namespace

Activation Activation::through(const VectorView& times, const VectorView& values) {
  require(times.size() == values.size() && times.size() > 0,
          "an activation needs one value for each time, got {} times and {} values", times.size(),
          values.size());
  require(times.allFinite() && std::is_sorted(times.begin(), times.end()),
          "activation times must be finite and non-decreasing");
  require(values.allFinite() && values.minCoeff() >= 0,
          "activation values must be finite and >= 0");
  return Activation([knots = Vector(times), knot_values = Vector(values)](double time) {
    return interpolate(knots, knot_values, time);
  });
}

double compute_blend_duration(std::span<const ProMP> primitives) {
  require(!primitives.empty(), "a blend needs at least one primitive");
  return std::ranges::max_element(
             primitives, {},
             [](const ProMP& model) { return std::pair(!model.is_cyclic(), model.duration()); })
      ->duration();
}

ProMP blend(std::span<const ProMP> primitives, std::span<const Activation> activations,
            std::optional<double> duration) {
  using namespace internal;
  const std::vector<Activation> ones(primitives.size());
  activations = activations.empty() ? ones : activations;
  const bool is_constant = std::ranges::all_of(activations, &Activation::is_constant);
  const bool is_cyclic =
      is_constant && !duration && std::ranges::all_of(primitives, &ProMP::is_cyclic);
  const Phase phase =
      Phase(duration.value_or(compute_blend_duration(primitives))).with_cyclic(is_cyclic);
  require(activations.size() == primitives.size(), "there are {} primitives but {} activations",
          primitives.size(), activations.size());
  OperandSet operands = make_operand_set(
      primitives, is_constant ? Combination::constant_blend : Combination::time_varying_blend);
  for (Operand& operand : operands.items) {
    if (is_cyclic || !operand.phase.is_cyclic()) {
      operand.phase = operand.phase.with_duration(phase.duration());
    }
  }
  SampledMotion motion =
      make_sampled_motion(operands, phase.with_timed(duration || operands.is_timed));
  const Vector& times = motion.times;
  const double max_step =
      times[1] / (min_blend_transition * std::min(operands.find_min_duration(), phase.duration()));
  const Matrix smoothed =
      smooth_activations(sample_activations(activations, times), times, max_step);

  // Where an operand's constraints are dropped, its variance is inflated. It would otherwise be
  // zero there, and dominate the product at any activation.
  Matrix inflation = Matrix::Zero(smoothed.rows(), smoothed.cols());
  for (Index index = 0; index < smoothed.cols(); ++index) {
    auto& constraints = motion.constraints.emplace_back(
        operands.items[index].transfer_constraints(phase.duration()));
    if (!constraints.empty()) {
      const Eigen::ArrayXd normalized = smoothed.col(index).cwiseQuotient(smoothed.rowwise().sum());
      inflation.col(index) = (1 - normalized / min_constraint_activation).max(0).square();
    }
    std::erase_if(constraints, [&](const Constraint& constraint) {
      const Matrix values = sample_activations(activations, Vector::Constant(1, constraint.time));
      return values(0, index) < min_constraint_activation * values.sum();
    });
  }
  motion.events = blend_events(operands, phase.duration());
  motion.rest = find_common_rest(operands, activations, phase.duration());
  ProMP result = project_product(std::move(motion), smoothed, inflation, max_step);
  return duration ? restore_requirements(std::move(result))
                  : restore_requirements_or_slow_down(std::move(result));
}

}  // namespace kinema
