#include "control/reference_path.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

namespace kinema::internal {
namespace {

// With this many, samples nearly hit the peak velocity and acceleration of a minimum-jerk stroke.
constexpr double samples_per_segment = 14;

ReferencePath::Sampling combine_segments(std::initializer_list<SegmentExtent> segments) {
  return {std::ranges::min(segments, {}, &SegmentExtent::length).length / samples_per_segment,
          std::ranges::min(segments, {}, &SegmentExtent::end_time).end_time};
}

}  // namespace

ReferencePath::ReferencePath(std::shared_ptr<const ModelPath> model_path, double initial_time)
    : model(std::move(model_path)),
      gains(Vector::Ones(model->weights().rows())),
      goal_offset(gains.size(), 2 * LocalOffset::max_request_count),
      local_offset(gains.size()),
      start_time(initial_time),
      approach(gains.size(), 3),
      detours(gains.size()),
      approach_detours(gains.size()),
      basis_workspace(Matrix::Zero(3, model->weights().cols())) {}

void ReferencePath::evaluate_base(Matrix& state, double time) const noexcept {
  model->evaluate(state, time, basis_workspace);
  state.array().rowwise() *= gains.array().transpose();
  goal_offset.add_to(state, time);
  detours.add_to(state, time);
}

void ReferencePath::evaluate(Matrix& state, double time) const noexcept {
  if (time < start_time) {
    approach.evaluate(state, time);
    approach_detours.add_to(state, time);
    return;
  }
  evaluate_base(state, time);
  local_offset.spline().add_to(state, time);
}

void ReferencePath::interpolate(Matrix& state, double time) const noexcept {
  if (time < start_time) {
    approach.evaluate(state, time);
    approach_detours.add_to(state, time);
    return;
  }
  model->interpolate(state, time);
  state.array().rowwise() *= gains.array().transpose();
  goal_offset.add_to(state, time);
  detours.add_to(state, time);
  if (time < local_offset.spline().end_time()) {
    local_offset.spline().add_to(state, time);
  }
}

ReferencePath::Sampling ReferencePath::find_sampling(double time) const noexcept {
  if (time < start_time) {
    return combine_segments({approach.find_segment(time), approach_detours.find_segment(time)});
  }
  SegmentExtent own;
  if (model->is_cyclic() || time < model->duration()) {
    own.length = samples_per_segment * model->resolution();
    own.end_time = model->is_cyclic() ? own.end_time : model->duration();
  } else if (time < model->rest_time()) {
    own = {model->rest_time() - model->duration(), model->rest_time()};
  }
  return combine_segments({own, goal_offset.find_segment(time), detours.find_segment(time),
                           local_offset.spline().find_segment(time)});
}

bool ReferencePath::compute_hull(Matrix& hull, double time) const noexcept {
  if (time < start_time || !detours.empty()) {
    return false;
  }
  hull = model->hull();
  hull.array().rowwise() *= gains.array().transpose();
  goal_offset.add_hull_to(hull);
  local_offset.spline().add_hull_to(hull);
  return true;
}

double ReferencePath::compute_end_time() const noexcept {
  return std::max({model->duration(), start_time, goal_offset.end_time(),
                   local_offset.spline().end_time(), detours.compute_end_time()});
}

double ReferencePath::compute_horizon(double time) const noexcept {
  const double end_time = std::max(compute_end_time(), time);
  return model->is_cyclic() ? end_time + model->duration() : std::max(end_time, model->rest_time());
}

double ReferencePath::find_next_fixed_time(double time) const noexcept {
  const double period = model->duration();
  double next = std::numeric_limits<double>::infinity();
  const auto consider = [&](double candidate) {
    next = candidate > time + model->time_tolerance() ? std::min(next, candidate) : next;
  };
  for (const Waypoint& anchor : model->anchors()) {
    const double cycle = model->is_cyclic() ? std::ceil((time - anchor.time) / period) : 0;
    consider(anchor.time + cycle * period);
  }
  for (const Waypoint& request : local_offset.requests()) {
    consider(request.time);
  }
  return next;
}

double ReferencePath::find_last_fixed_time(double time) const noexcept {
  double last = model->anchors().empty() ? time : model->anchors().back().time;
  for (const Waypoint& request : local_offset.requests()) {
    last = request.time < model->duration() ? std::max(last, request.time) : last;
  }
  return !model->is_cyclic() && last > time + model->time_tolerance() ? last : time;
}

}  // namespace kinema::internal
