#include "control/model_path.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/spans.hpp"
#include "kernels/algebra.hpp"
#include "primitives/promp/constraints.hpp"
#include "primitives/timing/state_evaluation.hpp"

namespace kinema::internal {
namespace {

constexpr Index intervals_per_basis_function = 6;
constexpr Index intervals_per_phase_knot = 4;
// A DMP's boundary transitions last a twentieth of its duration, and must end on a table knot.
constexpr Index interval_multiple = 20;
constexpr Index min_dmp_intervals = 14 * interval_multiple;
// The size up to which the basis is stored for each knot of the table.
constexpr Index max_feature_count = 100'000;

Index choose_interval_count(const Basis& basis, const Phase& phase, Index min_intervals) {
  const Index count = std::max({intervals_per_basis_function * basis.size(),
                                intervals_per_phase_knot * phase.knots().rows(), min_intervals});
  return (count + interval_multiple - 1) / interval_multiple * interval_multiple;
}

}  // namespace

ModelPath::ModelPath(const Basis& basis, const Phase& phase, const Chart& chart,
                     const Matrix& weights, Index min_intervals)
    : basis_(basis),
      phase_(phase),
      weights_(weights),
      interval_count_(choose_interval_count(basis, phase, min_intervals)),
      table_(weights.rows(), (is_cyclic() ? 2 : 1) * interval_count_ + 2),
      obstacles_(chart, weights.rows()),
      hull_(5, weights.rows()),
      state_(3, weights.rows()),
      basis_workspace_(3, basis.size()) {}

ModelPath::ModelPath(const ProMP& model)
    : ModelPath(model.parameters().basis, model.parameters().phase, model.chart(),
                model.parameters().weight_mean, 0) {
  for (const Obstacle& obstacle : model.parameters().obstacles) {
    obstacles_.add(obstacle);
  }
  for (const Constraint& constraint : list_exact_constraints(model.parameters())) {
    add_anchor(constraint.time, std::to_underlying(constraint.derivative), constraint.coordinate);
  }
  add_event_anchors(model.events());
  if (const Index count = table_.capacity() - 1; 3 * count * basis_.size() <= max_feature_count) {
    Matrix features(3 * count, basis_.size());
    for (Index knot = 0; knot < count; ++knot) {
      basis_.evaluate_into(phase_.state_at(get_knot_time(knot)), as_span(features.row(3 * knot)),
                           as_span(features.row(3 * knot + 1)),
                           as_span(features.row(3 * knot + 2)));
    }
    knot_features_ = std::make_shared<const Matrix>(std::move(features));
  }
  fill_table();
}

ModelPath::ModelPath(const DMP& model)
    : ModelPath(model.parameters().basis, model.parameters().phase, model.chart(),
                model.parameters().weights, min_dmp_intervals) {
  dmp_ = model;
  add_event_anchors(model.events());
  fill_table();
}

void ModelPath::add_anchor(double time, Index row, Index coordinate) {
  if (!is_cyclic() && (time <= time_tolerance() || time >= duration() - time_tolerance())) {
    return;
  }
  auto anchor = std::ranges::lower_bound(anchors_, time, {}, &Waypoint::time);
  if (anchor == anchors_.end() || anchor->time != time) {
    anchor = anchors_.insert(anchor, {time, Matrix::Constant(3, weights_.rows(), std::nan(""))});
  }
  anchor->offset(row, coordinate) = 0;
}

void ModelPath::add_event_anchors(std::span<const Event> events) {
  for (const Event& event : events) {
    for (Index entry = 0; entry < 3 * weights_.rows(); ++entry) {
      add_anchor(event.time, entry % 3, entry / 3);
    }
  }
}

double ModelPath::get_knot_time(Index knot) const noexcept {
  return static_cast<double>(knot) / static_cast<double>(interval_count_) * duration();
}

void ModelPath::fill_table() noexcept {
  for (Index knot = 0; knot < table_.capacity() - 1; ++knot) {
    if (knot_features_) {
      kernels::write_thin_product_transposed(state_, knot_features_->middleRows(3 * knot, 3),
                                             weights_);
    } else {
      evaluate(state_, get_knot_time(knot), basis_workspace_);
    }
    if (knot == 0) {
      table_.reset(0, state_);
    } else {
      table_.append(get_knot_time(knot), state_);
    }
  }
  goal_ = state_.row(0);
  if (dmp_) {
    goal_ = dmp_->parameters().goal;
  }
  set_settling_duration(settling_duration_);
}

void ModelPath::set_settling_duration(double seconds) noexcept {
  settling_duration_ = seconds;
  if (rest_time() > table_.end_time() && !is_cyclic()) {
    state_.setZero();
    state_.row(0) = goal_;
    table_.append(rest_time(), state_);
  }
  hull_.setZero();
  table_.add_hull_to(hull_);
}

bool ModelPath::assign(const ProMP::Parameters& model) noexcept {
  if (!obstacles_.assign(model.obstacles)) {
    return false;
  }
  weights_ = model.weight_mean;
  fill_table();
  return true;
}

void ModelPath::evaluate(Matrix& state, double time, Matrix& workspace) const noexcept {
  if (dmp_) {
    dmp_->evaluate_reference(time, state, workspace);
  } else if (time > duration() && !is_cyclic()) {
    table_.evaluate(state, time);
  } else {
    evaluate_state(basis_, phase_.state_at(time), weights_, state, workspace);
  }
}

void ModelPath::interpolate(Matrix& state, double time) const noexcept {
  if (is_cyclic() && (time < 0 || time >= duration())) {
    const double cycles = time / duration();
    time = std::min(1 + (cycles - std::floor(cycles)), 2 - 1e-12) * duration();
  }
  table_.evaluate(state, time);
}

double ModelPath::compute_remaining_distance(Index coordinate, double time) const noexcept {
  double distance = 0;
  for (Index knot = interval_count_; knot > 0 && table_.get_time(knot) > time; --knot) {
    distance +=
        std::abs(table_.get_state(knot)(0, coordinate) - table_.get_state(knot - 1)(0, coordinate));
  }
  return distance;
}

MotionBounds ModelPath::compute_extent() const {
  const Vector start = table_.get_state(0).row(0);
  MotionBounds extent{start, start, Matrix::Zero(3, start.size())};
  Matrix state(4, start.size());
  for (Index knot = 0; knot < table_.capacity() - 1; ++knot) {
    table_.evaluate(state, table_.get_time(knot));
    extent.min_position = extent.min_position.cwiseMin(state.row(0).transpose());
    extent.max_position = extent.max_position.cwiseMax(state.row(0).transpose());
    extent.max_derivatives = extent.max_derivatives.cwiseMax(state.bottomRows(3).cwiseAbs());
  }
  return extent;
}

double ModelPath::local_duration() const noexcept {
  return duration() * std::min(0.15, 5 / static_cast<double>(basis_.size()));
}

}  // namespace kinema::internal
