#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/spans.hpp"
#include "kinema/core/require.hpp"
#include "primitives/dmp/dynamics.hpp"
#include "primitives/obstacle_validation.hpp"
#include "primitives/timing/spring.hpp"

namespace kinema {
namespace {

// Distances from the centre, in radii: the steering term's target miss distance, and the range of
// the repulsive barrier.
constexpr double target_clearance = 1.5;
constexpr double barrier_range = 1.3;
// The steering gain is stiffness_gain · ω² + time_to_go_gain / (time to go)².
constexpr double stiffness_gain = 6;
constexpr double time_to_go_gain = 4;
// In units of 1 / ω. Bounding the gain keeps the discrete steps stable.
constexpr double min_time_to_go = 0.03;

constexpr Index steps_per_duration = 2000;
constexpr double max_cycle_count = 10'000;
// The fractions of the duration over which the window rises and falls.
constexpr double window_rise_fraction = 0.05;
constexpr double window_fall_fraction = 0.15;

// w, ẇ and ẅ of y = r + w e, where e is the spring's response to the coupling. The window w keeps
// the start and the goal exact, and the motion at rest there.
std::array<double, 3> evaluate_window(std::span<const MinimumJerkOffset> edges, double time) {
  std::array<double, 3> window{1, 0, 0};
  for (const MinimumJerkOffset& edge : edges) {
    edge.add_to(Matrix::Map(window.data(), 3, 1), time);
  }
  return window;
}

// Adds w e and its derivatives to one row of `motion`, where e is `response` after `step`.
void add_windowed_response(const std::array<double, 3>& w, const internal::SpringStep& step,
                           const Matrix& response, const Vector& coupling, std::span<Matrix> motion,
                           Index row) {
  for (Index index = 0; index < response.cols(); ++index) {
    const auto e = step.propagate(response(0, index), response(1, index), coupling[index]);
    const std::array product{w[0] * e[0], w[0] * e[1] + w[1] * e[0],
                             w[0] * e[2] + 2 * w[1] * e[1] + w[2] * e[0]};
    for (std::size_t order = 0; order < motion.size(); ++order) {
      motion[order](row, index) += product[order];
    }
  }
}

}  // namespace

double internal::add_avoidance(const Obstacle& obstacle, const Matrix& state, double frequency,
                               std::span<double> coupling) noexcept {
  const auto& [centre, radius] = obstacle;
  const auto for_each_axis = [&centre = centre, &state](auto visit) {
    for (Index axis = 0; axis < centre.size(); ++axis) {
      if (!std::isnan(centre[axis])) {
        visit(axis, state(0, axis) - centre[axis], state(1, axis));
      }
    }
  };
  double squared_distance = 0;
  double squared_speed = 0;
  double closing_rate = 0;  // Distance times closing speed.
  Index slowest_axis = -1;
  for_each_axis([&](Index axis, double offset, double velocity) {
    squared_distance += offset * offset;
    squared_speed += velocity * velocity;
    closing_rate -= offset * velocity;
    if (slowest_axis < 0 || std::abs(velocity) < std::abs(state(1, slowest_axis))) {
      slowest_axis = axis;
    }
  });
  const double distance = std::sqrt(squared_distance);
  const double stiffness = frequency * frequency;

  // The barrier is radial, and grows towards the surface.
  if (distance < barrier_range * radius && distance > 0) {
    const double depth = (barrier_range - 1) / std::max(distance / radius - 1, 0.02) - 1;
    const double gain = stiffness * radius * depth * depth / distance;
    for_each_axis([&](Index axis, double offset, double) { coupling[axis] += gain * offset; });
  }

  // Steering increases the miss distance that is predicted at constant velocity. Its weight decays
  // with the time to the closest approach.
  const double time_to_go = closing_rate / squared_speed;
  const double weight = std::exp(-stiffness * time_to_go * time_to_go / 4);
  if (!(weight > 0)) {
    return distance;
  }
  const double lookahead = std::max(time_to_go, 0.0);
  const double miss_distance =
      std::sqrt(std::max(squared_distance - lookahead * closing_rate, 0.0));
  // The time-to-go term clears a small obstacle in the path of a fast or curved motion.
  const double squared_time = time_to_go * time_to_go + radius * radius / (4 * squared_speed) +
                              min_time_to_go * min_time_to_go / stiffness;
  const double gain = stiffness_gain * stiffness + time_to_go_gain / squared_time;
  const double magnitude = gain * weight * std::max(target_clearance * radius - miss_distance, 0.0);
  // On a collision course through the centre, the miss direction is undefined.
  const bool is_head_on = miss_distance < 1e-5 * (radius + distance);
  for_each_axis([&](Index axis, double offset, double velocity) {
    coupling[axis] += magnitude * (is_head_on ? static_cast<double>(axis == slowest_axis)
                                              : (offset + lookahead * velocity) / miss_distance);
  });
  return distance;
}

void DMP::validate_obstacle(const Obstacle& obstacle) const {
  internal::validate_model_obstacle(*this, obstacle);
}

// The coupling is piecewise constant on a fixed grid, so the result does not depend on `times`.
void internal::add_obstacle_response(const DMP& model, std::span<const Obstacle> obstacles,
                                     const VectorView& times, std::span<Matrix> motion) {
  for (const Obstacle& obstacle : obstacles) {
    model.validate_obstacle(obstacle);
  }
  const double duration = model.duration();
  const double frequency = model.natural_frequency();
  std::vector<Index> rows(times.size());
  std::ranges::iota(rows, 0);
  std::ranges::sort(rows, {}, [&](Index row) { return times[row]; });
  const double cycle_count = model.is_cyclic() && !rows.empty() ? times[rows.back()] / duration : 0;
  require(cycle_count <= max_cycle_count,
          "a rollout with obstacles must span <= {} cycles, got {:.6g}", max_cycle_count,
          cycle_count);

  const auto last_cycle = static_cast<Index>(cycle_count);
  const SpringStep full_step(frequency, duration / steps_per_duration);
  std::vector<MinimumJerkOffset> edges{
      {0, window_rise_fraction * duration, Matrix{{-1}, {0}, {0}}}};
  if (!model.is_cyclic()) {
    edges.push_back({duration, -window_fall_fraction * duration, edges[0].initial_state});
  }
  Matrix response = Matrix::Zero(2, model.n_coordinates());
  Matrix state(2, response.cols());
  Vector coupling(response.cols());
  auto row = rows.begin();
  for (Index cycle = 0; cycle <= last_cycle; ++cycle) {
    const double begin = static_cast<double>(cycle) * duration;
    const Vector grid = Vector::LinSpaced(steps_per_duration + 1, begin, begin + duration);
    const Matrix positions = model.evaluate_reference(grid, Derivative::position);
    const Matrix velocities = model.evaluate_reference(grid, Derivative::velocity);
    for (Index step = 0; step < steps_per_duration; ++step) {
      const auto w = evaluate_window(edges, grid[step]);
      state.row(0) = positions.row(step) + w[0] * response.row(0);
      state.row(1) = velocities.row(step) + w[0] * response.row(1) + w[1] * response.row(0);
      coupling.setZero();
      for (const Obstacle& obstacle : obstacles) {
        const double distance = add_avoidance(obstacle, state, frequency, as_span(coupling));
        require(distance >= obstacle.radius,
                "the motion collides with obstacle {} at {:.4g} s; the obstacle may be too close "
                "to the start, the goal or another obstacle",
                &obstacle - obstacles.data(), grid[step]);
      }
      const bool is_last =
          model.is_cyclic() && step == steps_per_duration - 1 && cycle == last_cycle;
      for (; row != rows.end() && (is_last || times[*row] < grid[step + 1]); ++row) {
        add_windowed_response(evaluate_window(edges, times[*row]),
                              {frequency, times[*row] - grid[step]}, response, coupling, motion,
                              *row);
      }
      for (Index index = 0; index < response.cols(); ++index) {
        const auto next =
            full_step.propagate(response(0, index), response(1, index), coupling[index]);
        response.col(index) << next[0], next[1];
      }
    }
  }
}

}  // namespace kinema
