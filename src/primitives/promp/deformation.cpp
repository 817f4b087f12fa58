#include "primitives/promp/deformation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>

#include "core/spans.hpp"
#include "kernels/algebra.hpp"
#include "kinema/core/interrupt.hpp"
#include "primitives/learning/smooth_prior.hpp"
#include "primitives/promp/conditioning.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/timing/stroke_scale.hpp"

namespace kinema::internal {
namespace {

// Of the Matérn-3/2 prior, in units of phase. A cycle has no ends to hold, so there the length
// scale is what makes a deformation decay.
constexpr double stroke_length_scale = 2;
constexpr double cycle_length_scale = 0.3;
// A spline overshoots after a shift close to a held value. The length scale is then divided by the
// first factor, down to the given number of basis spacings, until the peak is within the last.
constexpr double length_scale_divisor = 4;
constexpr double min_length_scale_spacings = 0.3;
constexpr double max_peak_ratio = 1.15;
// Converts a velocity shift to the peak displacement of its spline, as a fraction of the duration.
constexpr double velocity_peak_factor = 0.25;
// The prior standard deviation, in multiples of the largest shift. It matters for soft constraints
// only. Between two held ends, a twentieth of it remains.
constexpr double deformation_amplitude = 30;
// Relative to that standard deviation. Being soft, an anchor contradicts no via-point.
constexpr double anchor_deviation = 1e-7;
constexpr double fixed_weight_deviation = 1e-3;

double compute_centre_spacing(const Basis& basis) {
  const Vector centres = basis.centres();
  return centres[1] - centres[0];
}

// Appends the anchors at one time. If `frees_all`, a position that is requested there in some
// coordinates leaves the others free to follow it.
void append_anchors(const ProMP::Parameters& model, std::span<const Constraint> requests,
                    double time, bool frees_all, double release_distance,
                    std::vector<Constraint>& anchors, Index event_coordinate = -1) {
  struct NearRequests {
    Index count = 0;  // Within the resolution of the basis.
    bool sets_position = false;
    bool sets_velocity = false;
  };
  const double resolution = compute_resolution(model.basis);
  const double phase = model.phase.state_at(time).value;
  std::vector<NearRequests> near_requests(model.weight_mean.rows());
  bool is_free = false;
  for (const Constraint& request : requests) {
    const double distance = std::abs(model.phase.state_at(request.time).value - phase);
    NearRequests& entry = near_requests[request.coordinate];
    entry.count += distance < resolution ? 1 : 0;
    if (distance > release_distance) {
      continue;
    }
    if (request.derivative == Derivative::position) {
      entry.sets_position = true;
      is_free = is_free || (frees_all && is_same_time(model.phase, request.time, time));
    } else {
      entry.sets_velocity = true;
    }
  }
  for (const auto& [coordinate, entry] : std::views::enumerate(near_requests)) {
    // The event stays at its time only if its own coordinate does not move.
    if ((!is_free || coordinate == event_coordinate) && !entry.sets_position) {
      anchors.push_back({time, Derivative::position, coordinate});
    }
  }
  for (const auto& [coordinate, entry] : std::views::enumerate(near_requests)) {
    // A position with a second request near it implies a velocity.
    if (!entry.sets_velocity && !(entry.sets_position && entry.count > 1)) {
      anchors.push_back({time, Derivative::velocity, coordinate});
    }
  }
}

// The conditions on one coordinate's deformation, in order of priority. Each is a derivative with
// respect to the phase or to time, given by its features.
class CoordinateDeformation {
 public:
  enum class Role { constraint, anchor };

  CoordinateDeformation(const ProMP::Parameters& model, Index coordinate)
      : model_(model), coordinate_(coordinate) {}

  void add_condition(const Constraint& constraint, double shift, Role role) {
    Vector row(model_.basis.size());
    write_features(model_, constraint.time, constraint.derivative, as_span(row));
    conditions_.push_back({std::move(row), shift, constraint.variance, constraint.derivative,
                           model_.phase.state_at(constraint.time).value, role});
  }

  // The conditions are in the phase, so that they hold after any `with_phase`.
  void add_rest(double phase, bool keeps_velocity) {
    for (const Derivative derivative : {Derivative::velocity, Derivative::acceleration}) {
      if (keeps_velocity || derivative == Derivative::acceleration) {
        conditions_.push_back({model_.basis.evaluate(Vector::Constant(1, phase), derivative).row(0),
                               0, 0, derivative, phase, Role::constraint});
      }
    }
  }

  // The peak displacement that the shifts justify.
  [[nodiscard]] double compute_expected_peak() const {
    std::array<double, 2> peaks{};  // Of the shifts of the position and of the velocity.
    for (const Condition& condition : conditions_) {
      double& peak = peaks[condition.derivative == Derivative::position ? 0 : 1];
      peak = std::max(peak, std::abs(condition.shift));
    }
    return peaks[0] + velocity_peak_factor * model_.phase.duration() * peaks[1];
  }

  // Returns the change of the weights.
  [[nodiscard]] Vector solve(const Matrix& root, double max_phase) {
    std::ranges::stable_partition(conditions_, [](const Condition& condition) {
      return condition.variance == 0 && condition.role == Role::constraint;
    });
    Vector change = compute_scaling(max_phase);
    const Index count = std::ssize(conditions_);
    Matrix rows(count, root.cols());
    Vector targets(count);
    double amplitude = 0;
    for (Index index = 0; index < count; ++index) {
      const Condition& condition = conditions_[index];
      rows.row(index) = condition.features;
      const bool follows_scaling =
          condition.role == Role::anchor && condition.derivative != Derivative::position;
      targets[index] = follows_scaling ? condition.features.dot(change) : condition.shift;
      const double time_scale =
          std::pow(model_.phase.duration(), std::to_underlying(condition.derivative));
      amplitude =
          std::max(amplitude, deformation_amplitude * std::abs(condition.shift) * time_scale);
    }
    const Vector norms = rows.rowwise().lpNorm<1>();
    const Vector variances = Vector::NullaryExpr(count, [&](Index index) {
      const Condition& condition = conditions_[index];
      return condition.role == Role::anchor
                 ? std::pow(anchor_deviation * norms[index], 2)
                 : std::min(condition.variance / amplitude / amplitude, 1e100);
    });
    WeightCovariance prior{root, Matrix::Zero(1, root.cols())};
    const Matrix gains = update_covariance(prior, prior.compute_loadings(0, rows), variances,
                                           exact_tolerance * norms);
    // The second pass removes the rounding error in the exact conditions.
    for (int pass = 0; pass < 2; ++pass) {
      for (Index index = 0; index < count && (pass == 0 || variances[index] == 0); ++index) {
        change += (targets[index] - rows.row(index).dot(change)) * gains.row(index).transpose();
      }
    }
    return change;
  }

 private:
  struct Condition {
    Vector features;
    double shift;
    double variance;
    Derivative derivative;
    double phase;
    Role role;
  };

  // The change of the weights that scales down the first and the last segment between the
  // conditions on the position.
  [[nodiscard]] Vector compute_scaling(double max_phase) const {
    std::vector<std::pair<double, double>> knots;  // The phase and the shift.
    for (const Condition& condition : conditions_) {
      if (condition.derivative == Derivative::position) {
        knots.emplace_back(condition.phase, condition.shift);
      }
    }
    if (max_phase < 1) {
      knots.emplace_back(max_phase, 0);
    }
    std::ranges::sort(knots);
    knots.erase(std::ranges::unique(knots).begin(), knots.end());
    Vector change = Vector::Zero(model_.basis.size());
    const Index last = std::ssize(knots) - 1;
    if (last < 1 || model_.basis.is_periodic()) {
      return change;
    }
    if (knots[last].first >= 1 - 1e-9 && knots[last].second != 0) {
      scale_segment(knots[last - 1].first, 1, knots[last].second - knots[last - 1].second, change);
    }
    if (knots[0].first <= 1e-9 && knots[0].second != 0 && (last > 1 || change.isZero(0))) {
      scale_segment(knots[1].first, 0, knots[0].second - knots[1].second, change);
    }
    return change;
  }

  // Scales the segment about its position at `pivot_phase`, as `end_phase` is moved by `shift`.
  void scale_segment(double pivot_phase, double end_phase, double shift, Vector& change) const {
    constexpr Index sample_count = 32;
    const Vector weights = model_.weight_mean.row(coordinate_);
    const Vector phases = Vector::LinSpaced(sample_count, pivot_phase, end_phase);
    const Vector path = model_.basis.evaluate(phases.cwiseMax(0).cwiseMin(1)).lazyProduct(weights);
    const double scale = compute_stroke_scale(path, shift);
    const Vector centres = model_.basis.centres().cwiseMax(0).cwiseMin(1);
    for (Index index = 0; index < weights.size(); ++index) {
      if ((centres[index] - pivot_phase) * (end_phase - pivot_phase) >= 0) {
        change[index] += (scale - 1) * (weights[index] - path[0]);
      }
    }
  }

  const ProMP::Parameters& model_;
  Index coordinate_;
  std::vector<Condition> conditions_;
};

// Whether a shift is larger than the tolerance of an exact constraint.
bool is_significant(const ProMP::Parameters& model, const Constraint& shift) {
  return std::abs(shift.target) >
         exact_tolerance / 2 * compute_scale(model, shift.derivative, shift.coordinate);
}

void add_rest_conditions(const ProMP::Parameters& model, std::span<const Constraint> shifts,
                         bool is_end,
                         std::span<std::optional<CoordinateDeformation>> deformations) {
  std::vector<bool> keeps_velocity(deformations.size(), true);
  for (const Constraint& shift : shifts) {
    if (shift.derivative == Derivative::velocity && is_significant(model, shift) &&
        is_same_time(model.phase, shift.time, is_end ? model.phase.duration() : 0)) {
      keeps_velocity[shift.coordinate] = false;
    }
  }
  for (std::size_t coordinate = 0; coordinate < deformations.size(); ++coordinate) {
    if (deformations[coordinate]) {
      deformations[coordinate]->add_rest(is_end ? 1 : 0, keeps_velocity[coordinate]);
    }
  }
}

double get_max_length_scale(const Basis& basis) {
  return basis.is_periodic() ? cycle_length_scale : stroke_length_scale;
}

// Weights centred beyond `max_phase` are almost fixed.
Matrix make_matern_root(const PhaseGrid& grid, double length_scale, double max_phase) {
  // The correlation matrix is persymmetric. In its reversed Cholesky factor, weight k depends only
  // on the latents from k on, so without those the weights from k on are zero.
  Matrix root = compute_covariance_root(grid.compute_correlation(length_scale)).reverse();
  root.bottomRows((grid.phases.array() >= max_phase).count()) *=
      fixed_weight_deviation * root(0, 0);
  return root;
}

// Applies each deformation at the longest length scale at which it does not overshoot.
void apply_deformations(ProMP::Parameters& model,
                        std::span<std::optional<CoordinateDeformation>> deformations,
                        double max_phase) {
  const PhaseGrid grid = make_basis_grid(model.basis);
  const double min_length_scale = min_length_scale_spacings * compute_centre_spacing(model.basis);
  double length_scale = get_max_length_scale(model.basis);
  while (std::ranges::any_of(deformations, [](const auto& item) { return item.has_value(); })) {
    const Matrix root = make_matern_root(grid, length_scale, max_phase);
    length_scale /= length_scale_divisor;
    for (auto&& [coordinate, deformation] : std::views::enumerate(deformations)) {
      if (!deformation) {
        continue;
      }
      check_interrupt();
      const Vector change = deformation->solve(root, max_phase);
      const double peak = grid.features.lazyProduct(change).lpNorm<Eigen::Infinity>();
      if (length_scale < min_length_scale ||
          peak <= max_peak_ratio * deformation->compute_expected_peak()) {
        model.weight_mean.row(coordinate) += change;
        deformation.reset();
      }
    }
  }
}

}  // namespace

bool is_same_time(const Phase& phase, double left, double right) noexcept {
  return std::abs(left - right) <= 1e-9 * phase.duration();
}

double compute_resolution(const Basis& basis) {
  return std::clamp(2 * compute_centre_spacing(basis), 0.02, 0.12);
}

std::vector<Constraint> list_anchors(const ProMP::Parameters& model,
                                     std::span<const Constraint> requests,
                                     std::span<const Event> events, double release_distance) {
  std::vector<Constraint> anchors;
  if (!model.phase.is_cyclic()) {
    append_anchors(model, requests, 0, false, release_distance, anchors);
    append_anchors(model, requests, model.phase.duration(), true, release_distance, anchors);
  }
  for (const Event& event : events) {
    append_anchors(model, requests, event.time, true, release_distance, anchors,
                   model.chart.get_coordinate(event.column));
  }
  set_targets_to_mean(model, anchors);
  return anchors;
}

Matrix make_spline_root(const Basis& basis) {
  return make_matern_root(make_basis_grid(basis), get_max_length_scale(basis),
                          std::numeric_limits<double>::infinity());
}

void deform_mean(ProMP::Parameters& model, std::span<const Constraint> shifts,
                 std::span<const Constraint> anchors, double max_phase) {
  using Role = CoordinateDeformation::Role;
  std::vector<std::optional<CoordinateDeformation>> deformations(model.weight_mean.rows());
  for (const Constraint& shift : shifts) {
    if (is_significant(model, shift)) {
      deformations[shift.coordinate].emplace(model, shift.coordinate);
    }
  }
  if (std::ranges::none_of(deformations, [](const auto& item) { return item.has_value(); })) {
    return;
  }
  const auto add_conditions = [&](std::span<const Constraint> list, double factor, Role role) {
    for (const Constraint& constraint : list) {
      if (auto& deformation = deformations[constraint.coordinate]) {
        deformation->add_condition(constraint, factor * constraint.target, role);
      }
    }
  };
  add_conditions(model.constraints, 0, Role::constraint);
  for (const bool is_end : {false, true}) {
    if (is_end ? model.rest.end : model.rest.start) {
      add_rest_conditions(model, shifts, is_end, deformations);
    }
  }
  add_conditions(shifts, 1, Role::constraint);
  add_conditions(anchors, 0, Role::anchor);
  apply_deformations(model, deformations, max_phase);
}

}  // namespace kinema::internal
