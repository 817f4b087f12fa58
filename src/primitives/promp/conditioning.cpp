#include "primitives/promp/conditioning.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/algebra.hpp"
#include "kernels/cholesky.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"
#include "primitives/correction/requirements.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/deformation.hpp"

namespace kinema {
namespace internal {
namespace {

// In standard deviations: how far `condition` extrapolates the learned covariance.
constexpr double conditioning_reach = 5;
// How far a context may move the mean, in multiples of the demonstrated range.
constexpr double max_context_shift = 5;
// How far a context value may be from its mean, in standard deviations. That is about five ranges.
constexpr double max_context_distance = 20;
// The largest change of a weight, in multiples of its coordinate's range plus requested shift.
constexpr double max_weight_change = 50;
// Converts a velocity to an equivalent displacement: the distance in this fraction of the duration.
constexpr double velocity_horizon = 0.2;

void require_constraint_met(const ProMP::Parameters& model, const Constraint& constraint,
                            const VectorView& features) {
  const auto weights = model.weight_mean.row(constraint.coordinate).transpose();
  const double value = weights.dot(features);
  const double tolerance =
      exact_tolerance * compute_scale(model, constraint.derivative, constraint.coordinate) +
      estimate_rounding_error(features, weights);
  if (!(std::abs(constraint.target - value) <= tolerance)) {
    fail(
        "the via-point at {} s requires {} {} in {}, but other via-points fix it at {:.10g}: they "
        "contradict it, or are more than {} basis functions can meet",
        constraint.time, to_string(constraint.derivative), constraint.target,
        format_coordinate(model, constraint.coordinate), value, model.basis.size());
  }
}

// The largest displacement from the mean that the constraints request of each coordinate.
Vector compute_requested_shifts(const ProMP::Parameters& model, const Matrix& prior_weights,
                                std::span<const Constraint> constraints,
                                const MatrixView& features) {
  Vector shifts = Vector::Zero(model.ranges.size());
  for (Index row = 0; row < features.rows(); ++row) {
    const Constraint& constraint = constraints[row];
    const double mean = prior_weights.row(constraint.coordinate).dot(features.row(row));
    const double factor = constraint.derivative == Derivative::position
                              ? 1
                              : velocity_horizon * model.phase.duration();
    shifts[constraint.coordinate] =
        std::max(shifts[constraint.coordinate], factor * std::abs(constraint.target - mean));
  }
  return shifts;
}

// Nearly contradictory via-points have a solution, but one that overshoots by many ranges.
void validate_weight_update(const ProMP::Parameters& model, const Matrix& prior_weights,
                            const Vector& shifts) {
  for (Index coordinate = 0; coordinate < shifts.size(); ++coordinate) {
    const double change = (model.weight_mean.row(coordinate) - prior_weights.row(coordinate))
                              .cwiseAbs()
                              .maxCoeff<Eigen::PropagateNaN>();
    if (!std::isfinite(change) ||
        change > max_weight_change * (model.ranges[coordinate] + shifts[coordinate])) {
      fail(
          "the via-points would displace {} by about {:.3g}, and its demonstrated range is {:.3g}: "
          "they are too close in time or too far from the demonstrations; move them or give them a "
          "variance",
          format_coordinate(model, coordinate), change, model.ranges[coordinate]);
    }
  }
}

// The ridge may shrink a value's effect until even a wrong unit hardly moves the mean.
void validate_context_distance(const ContextScale& scale, const VectorView& context) {
  const auto precision = kernels::Cholesky::try_factorize(
      kernels::transposed_product(scale.whitening, scale.whitening));
  const Vector variances = precision ? precision->inverse_diagonal() : Vector();
  for (Index index = 0; index < variances.size(); ++index) {
    const double distance =
        std::abs(context[index] - scale.mean[index]) / std::sqrt(variances[index]);
    require(!(distance > max_context_distance),
            "context value {} is {:.4g}, which is {:.3g} standard deviations from the "
            "demonstrations' mean of {:.4g}, above the limit of {}: check its units and order",
            index, context[index], distance, scale.mean[index], max_context_distance);
  }
}

void validate_context_shift(const ProMP::Parameters& model, const MatrixView& weight_change) {
  const Matrix rows = model.basis.evaluate(Vector::LinSpaced(model.basis.size(), 0, 1));
  const Vector shifts =
      kernels::product_transposed(weight_change, rows).cwiseAbs().rowwise().maxCoeff();
  Index coordinate = 0;
  const double ratio =
      shifts.cwiseQuotient(model.ranges).maxCoeff<Eigen::PropagateNaN>(&coordinate);
  if (!(ratio <= max_context_shift)) {
    std::vector<std::string> means;
    for (const double value : model.context.mean) {
      means.push_back(format_text("{:.4g}", value));
    }
    fail(
        "the context would move {} by {:.3g}, which is {:.3g} times its demonstrated range, above "
        "the limit of {}: check its units and order against the demonstrations' mean context ({})",
        format_coordinate(model, coordinate), shifts[coordinate], ratio, max_context_shift,
        join(means));
  }
}

}  // namespace

void require_constraints_met(const ProMP::Parameters& model,
                             std::span<const Constraint> constraints, const MatrixView& features) {
  for (Index row = 0; row < features.rows(); ++row) {
    if (constraints[row].variance == 0) {
      require_constraint_met(model, constraints[row], features.row(row).transpose());
    }
  }
}

void apply_constraints(ProMP::Parameters& model, std::span<const Constraint> constraints,
                       const MatrixView& features) {
  const Vector excesses = observe_constraints(model, constraints, features, conditioning_reach);
  if (excesses.isZero(0)) {
    return;
  }
  std::vector<Constraint> shifts(constraints.begin(), constraints.end());
  for (Index row = 0; row < excesses.size(); ++row) {
    shifts[row].target = excesses[row];
  }
  deform_mean(model, shifts, list_anchors(model, constraints, {}, compute_resolution(model.basis)));
}

void commit_constraints(ProMP::Parameters& model, const Matrix& prior_weights,
                        std::span<const Constraint> constraints, const MatrixView& features) {
  validate_weight_update(model, prior_weights,
                         compute_requested_shifts(model, prior_weights, constraints, features));
  require_constraints_met(model, constraints, features);
  model.context = {};
  model.frames = {};
  append_constraints(model, constraints);
}

}  // namespace internal

ProMP ProMP::condition(std::span<const ViaPoint> via_points) const {
  using namespace internal;
  ProMP result = *this;
  Parameters& posterior = result.parameters_;
  select_start_branch(posterior, via_points);
  const std::vector<Constraint> constraints = to_constraints(result, via_points);
  const Matrix rows = compute_features(posterior, constraints);
  const Matrix prior_weights = posterior.weight_mean;
  apply_constraints(posterior, constraints, rows);
  commit_constraints(posterior, prior_weights, constraints, rows);
  return restore_requirements(std::move(result));
}

ProMP ProMP::condition(const ViaPoint& via_point) const {
  return condition({&via_point, 1});
}

ProMP ProMP::with_context(const VectorView& context) const {
  const ContextScale& scale = parameters_.context;
  require(scale.size() > 0,
          "the model takes no context: it was learned without one, or is already conditioned on a "
          "context or a via-point");
  require(context.size() == scale.size(), "the context has {} values, but the model takes {}",
          context.size(), scale.size());
  require(context.allFinite(), "the context is not finite");

  Parameters result = parameters_;
  auto factors = result.weight_covariance.shared.topRows(scale.size());
  const Matrix latents = kernels::product(scale.whitening, context - scale.mean);
  const Matrix shift = kernels::transposed_product(latents, factors);
  const auto change =
      Matrix::Map(shift.data(), result.weight_mean.rows(), result.weight_mean.cols());
  internal::validate_context_shift(parameters_, change);
  internal::validate_context_distance(scale, context);
  result.weight_mean += change;
  factors.setZero();
  result.context = {};
  return ProMP(std::move(result));
}

}  // namespace kinema
