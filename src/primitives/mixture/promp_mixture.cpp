#include "kinema/primitives/promp_mixture.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <limits>
#include <ranges>
#include <utility>

#include "kernels/algebra.hpp"
#include "kinema/core/random.hpp"
#include "kinema/core/require.hpp"
#include "primitives/learning/training_state.hpp"
#include "primitives/mixture/routes.hpp"
#include "primitives/promp/conditioning.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/promp/fit.hpp"
#include "primitives/promp/moments.hpp"

namespace kinema {
namespace {

const ProMP& select_most_probable(const std::vector<ProMP>& components, const Vector& weights) {
  require(!components.empty() && std::ssize(components) <= ProMPMixture::max_component_count,
          "a mixture must have 1 to {} components, got {}", ProMPMixture::max_component_count,
          components.size());
  require(weights.size() == std::ssize(components) && std::isfinite(weights.sum()) &&
              weights.minCoeff() >= 0 && weights.sum() > 0,
          "weights must be {} finite numbers >= 0, one for each component, and not all zero",
          components.size());
  return components[std::ranges::max_element(weights) - weights.begin()];
}

// The variance of each constrained value, with the noise of the model and of the constraint.
Vector compute_predictive_variances(const ProMP::Parameters& model,
                                    std::span<const Constraint> constraints, const Matrix& rows) {
  const std::vector<Matrix> blocks =
      internal::CovarianceTerms(model.weight_covariance).compute_blocks();
  Vector variances(rows.rows());
  for (const auto& [row, constraint] : std::views::enumerate(constraints)) {
    const Index coordinate = constraint.coordinate;
    const double scale = internal::compute_scale(model, constraint.derivative, coordinate);
    const double spread =
        kernels::product(rows.row(row), blocks[coordinate]).row(0).dot(rows.row(row));
    variances[row] =
        std::max(spread, 0.0) + constraint.variance +
        model.position_noise[coordinate] * std::pow(scale / model.ranges[coordinate], 2);
  }
  return variances;
}

// `weights` times the likelihood of each component's `observations`, which differ only in their
// targets. The variances are pooled, so that the nearest route wins and not the widest. Student's t
// distribution keeps a target far from all routes, such as a new goal, from outweighing the others.
Vector update_mixture_weights(std::span<const ProMP> components, const Vector& weights,
                              std::span<const std::vector<Constraint>> observations) {
  constexpr double degrees_of_freedom = 4;
  Matrix errors(components.size(), observations[0].size());
  Vector variances = Vector::Zero(errors.cols());
  for (Index index = 0; index < errors.rows(); ++index) {
    const ProMP::Parameters& model = components[index].parameters();
    const std::vector<Constraint>& constraints = observations[index];
    const Matrix rows = internal::compute_features(model, constraints);
    errors.row(index) = internal::evaluate_mean(model, constraints, rows);
    for (Index column = 0; column < errors.cols(); ++column) {
      errors(index, column) -= constraints[column].target;
    }
    variances += compute_predictive_variances(model, constraints, rows) / errors.rows();
  }
  Vector logarithms(weights.size());
  for (Index index = 0; index < errors.rows(); ++index) {
    logarithms[index] = std::log(weights[index]);
    for (Index column = 0; column < errors.cols(); ++column) {
      const double ratio =
          errors(index, column) / std::sqrt(degrees_of_freedom * variances[column]);
      logarithms[index] -=
          (degrees_of_freedom + 1) * std::log(std::hypot(1.0, std::fmin(std::abs(ratio), 1e100)));
    }
  }
  return logarithms.unaryExpr(
      [maximum = logarithms.maxCoeff()](double value) { return std::exp(value - maximum); });
}

// The mean path of `result`, as observations of `source` at the same phases.
std::vector<Constraint> observe_mean_path(const ProMP& source, const ProMP& result) {
  constexpr Index point_count = 9;
  const Vector times = Vector::LinSpaced(point_count, 0, source.duration());
  const ProMP::Parameters& model = result.parameters();
  const Matrix path = internal::evaluate_weights(
      model.basis.evaluate(source.parameters().phase.states_at(times).col(0)), model.weight_mean);
  require(path.cols() == source.parameters().weight_mean.rows(),
          "an operation on a mixture must keep its {} coordinates, got {}",
          source.parameters().weight_mean.rows(), path.cols());
  std::vector<Constraint> observations;
  observations.reserve(path.size());
  for (Index entry = 0; entry < path.size(); ++entry) {
    observations.push_back(
        {times[entry / path.cols()], Derivative::position, entry % path.cols(), path(entry)});
  }
  return observations;
}

// Returns false, and drops the model's limits, if they are infeasible at that duration.
bool try_set_duration(ProMP& model, double seconds) {
  try {
    model = model.with_duration(seconds);
    return true;
  } catch (const InvalidInput&) {
    ProMP::Parameters unlimited = model.parameters();
    unlimited.limits = {};
    model = ProMP(std::move(unlimited)).with_duration(seconds);
    return false;
  }
}

// Stores the figures of one component's demonstrations at their `indices` in `total`.
void merge_summary(FitSummary& total, const FitSummary& part, std::span<const Index> indices) {
  for (const auto [position, index] : std::views::enumerate(indices)) {
    total.fit_errors[index] = part.fit_errors[position];
    total.distances[index] = part.distances[position];
  }
  for (const Index outlier : part.outliers) {
    total.outliers.insert(std::ranges::lower_bound(total.outliers, indices[outlier]),
                          indices[outlier]);
  }
}

}  // namespace

ProMPMixture::ProMPMixture(std::vector<ProMP> components, const Vector& weights,
                           std::vector<Index> assignments)
    : ProMP(select_most_probable(components, weights)),
      components_(std::move(components)),
      // Normalised weights are kept exactly, so that a saved model is restored exactly.
      weights_(weights / (std::abs(weights.sum() - 1) < 1e-12 ? 1 : weights.sum())),
      assignments_(std::move(assignments)) {
  for (const auto& [index, component] : std::views::enumerate(components_)) {
    require(component.dimension() == dimension() && component.names() == names() &&
                component.parameters().weight_mean.rows() == parameters().weight_mean.rows(),
            "component {} has other columns than the most probable one", index);
  }
  for (const Index assignment : assignments_) {
    require(assignment >= 0 && assignment < weights_.size(),
            "assignments must be from 0 to {}, got {}", weights_.size() - 1, assignment);
  }
}

ProMPMixture ProMPMixture::fit(std::span<const Trajectory> demonstrations,
                               const FitOptions& options, FitSummary* summary) {
  require(options.context.size() == 0 && options.frames.empty(),
          "{} and {} are supported for a ProMP, not a mixture", OptionReference{"context"},
          OptionReference{"frames"});
  internal::TrainingData data = internal::preprocess_demonstrations(demonstrations, options);
  std::vector<Index> assignments = internal::find_routes(data);
  const std::vector<Trajectory> modified = std::exchange(data.modified, {});
  const std::span<const Trajectory> motions = modified.empty() ? demonstrations : modified;
  const Matrix event_warps = std::exchange(data.event_warps, {});
  std::vector<ProMP> components;
  Vector sizes(std::ranges::max(assignments) + 1);
  FitSummary total;
  for (Index route = 0; route < sizes.size(); ++route) {
    std::vector<Index> indices;
    data.modified.clear();
    for (Index index = 0; index < std::ssize(motions); ++index) {
      if (assignments[index] == route) {
        indices.push_back(index);
        data.modified.push_back(motions[index]);
      }
    }
    if (event_warps.size() > 0) {
      data.event_warps = event_warps(indices, Eigen::seqN(0, event_warps.cols()));
    }
    FitSummary part;
    Parameters component = internal::learn_promp(data, &part);
    if (!data.steps.cut_cycles) {  // The cycles of one recording may take several routes.
      internal::attach_training_state(component, data, options, indices);
    }
    components.emplace_back(std::move(component));
    sizes[route] = static_cast<double>(indices.size());
    if (route == 0) {
      total = part;
      total.fit_errors = total.distances = Vector::Zero(std::ssize(motions));
      total.outliers.clear();
    }
    merge_summary(total, part, indices);
  }
  if (summary != nullptr) {
    *summary = std::move(total);
  }
  return {std::move(components), sizes, std::move(assignments)};
}

Index ProMPMixture::most_probable_index() const {
  return std::ranges::max_element(weights_) - weights_.begin();
}

std::vector<Matrix> ProMPMixture::sample(const VectorView& times, Index count, std::uint64_t seed,
                                         Derivative derivative) const {
  require(count >= 0, "the number of samples must be >= 0, got {}", count);
  Random random(seed);
  std::vector<std::vector<Index>> indices(components_.size());
  for (Index index = 0; index < count; ++index) {
    double remainder = random.uniform();
    const auto drawn =
        std::ranges::find_if(weights_, [&](double weight) { return (remainder -= weight) < 0; });
    indices[drawn == weights_.end() ? most_probable_index() : drawn - weights_.begin()].push_back(
        index);
  }
  std::vector<Matrix> motions(count);
  for (std::size_t component = 0; component < components_.size(); ++component) {
    // Offsets in the high bits keep the components' streams apart from those of nearby seeds.
    const std::uint64_t component_seed = seed + (std::uint64_t{component + 1} << 48U);
    auto next = indices[component].begin();
    if (weights_[component] > 0) {
      components_[component].for_each_sample(
          times, std::ssize(indices[component]), component_seed, derivative,
          [&](Matrix motion) { motions[*next++] = std::move(motion); });
    }
  }
  return motions;
}

void ProMPMixture::for_each_sample(const VectorView& times, Index count, std::uint64_t seed,
                                   Derivative derivative,
                                   const std::function<void(Matrix)>& callback) const {
  for (Matrix& motion : sample(times, count, seed, derivative)) {
    callback(std::move(motion));
  }
}

double ProMPMixture::log_likelihood(const Trajectory& demonstration) const {
  Vector terms(weights_.size());
  for (Index index = 0; index < terms.size(); ++index) {
    terms[index] = std::log(weights_[index]) + components_[index].log_likelihood(demonstration);
  }
  const double maximum = terms.maxCoeff();
  const auto compute_ratio = [&](double term) {
    return term < maximum ? std::exp(term - maximum) : 1;
  };
  return maximum + std::log(terms.unaryExpr(compute_ratio).sum());
}

ProMPMixture ProMPMixture::reweight(std::span<const ViaPoint> via_points) const {
  return via_points.empty() ? *this : apply(std::identity(), via_points);
}

ProMPMixture ProMPMixture::apply(const std::function<ProMP(const ProMP&)>& operation,
                                 std::span<const ViaPoint> via_points) const {
  Vector weights = weights_;
  std::vector<std::vector<Constraint>> observations;
  if (!via_points.empty()) {
    for (const ProMP& component : components_) {
      observations.push_back(internal::to_constraints(component, via_points));
    }
    weights = update_mixture_weights(components_, weights, observations);
  }
  const double total_weight = weights.sum();
  std::vector<ProMP> results;
  std::exception_ptr error;
  double error_weight = -1;
  for (const auto& [index, component] : std::views::enumerate(components_)) {
    try {
      results.push_back(operation(component));
    } catch (const InvalidInput&) {
      if (weights[index] > error_weight) {
        error_weight = weights[index];
        error = std::current_exception();
      }
      weights[index] = 0;
      results.push_back(component);
    }
  }
  // An improbable component would meet the request only by leaving its route.
  constexpr double min_remaining_fraction = 1e-3;
  if (weights.sum() < min_remaining_fraction * total_weight) {
    std::rethrow_exception(error);
  }
  if (via_points.empty()) {
    for (const auto& [component, result] : std::views::zip(components_, results)) {
      observations.push_back(observe_mean_path(component, result));
    }
    weights = update_mixture_weights(components_, weights, observations);
  }
  const double seconds = select_most_probable(results, weights).duration();
  for (auto&& [result, weight] : std::views::zip(results, weights)) {
    if (result.duration() != seconds && !try_set_duration(result, seconds)) {
      weight = 0;
    }
  }
  return {std::move(results), weights, assignments_};
}

ProMPMixture ProMPMixture::condition(std::span<const ViaPoint> via_points) const {
  return apply([&](const ProMP& component) { return component.condition(via_points); }, via_points);
}

ProMPMixture ProMPMixture::condition(const ViaPoint& via_point) const {
  return condition({&via_point, 1});
}

ProMPMixture ProMPMixture::with_duration(double seconds) const {
  return apply([&](const ProMP& component) { return component.with_duration(seconds); });
}

ProMPMixture ProMPMixture::with_phase(const Phase& shape) const {
  return apply([&](const ProMP& component) { return component.with_phase(shape); });
}

}  // namespace kinema
