#pragma once

#include <string>
#include <vector>

#include "control/chart_converter.hpp"
#include "control/motion_generator.hpp"

namespace kinema::internal {

/// A `MotionGenerator` in a model's columns: what `Player` and `DMPPlayer` have in common. The
/// `noexcept` methods do not allocate.
class Playback {
 public:
  /// `model` is a ProMP or a DMP. Throws `InvalidInput` if it cannot start within the limits.
  template <typename Model>
  Playback(const Model& model, const Limits& limits, const Vector& initial_position,
           const MotionGenerator::Options& options);

  void step(double elapsed, std::span<const double> coupling = {}) noexcept;
  /// NaN keeps a column's goal. `max_acceleration` is empty, or bounds what reaching the goal at
  /// the end of the stroke would add to each coordinate.
  Replan set_goal(const VectorView& position, const Vector& max_acceleration = {}) noexcept;
  /// `variances` has the model's variances of the position and the velocity at the via-point's
  /// time, as (derivative, coordinate). A position at the end of a stroke is its goal.
  Replan add_via_point(const ViaPoint& via, const MatrixView& variances) noexcept;
  Replan reset_state(const VectorView& position, const VectorView& velocity) noexcept;
  /// Continues from the command and the speed of `previous`, within `robot_limits` too.
  Replan take_over(const Playback& previous, const MotionBounds& robot_limits) noexcept;

  [[nodiscard]] auto& generator(this auto& self) noexcept { return self.generator_; }
  [[nodiscard]] const MotionState& state() const noexcept { return state_; }
  /// Whether `position` has a number for each column that is not discrete.
  [[nodiscard]] bool is_complete(const VectorView& position) const noexcept;
  [[nodiscard]] const MotionBounds& limits() const noexcept { return limits_; }
  /// For a message: `describe(status)`, with the violated column or obstacle.
  [[nodiscard]] std::string explain(Replan status) const;

 private:
  struct EventSchedule {
    std::vector<DiscreteColumn> discrete_columns;
    std::vector<Event> events;
    Phase phase;
  };

  [[nodiscard]] bool matches_levels(const VectorView& position, double time) const noexcept;
  void start(const Vector& initial_position);
  void update_state() noexcept;
  void adopt_discrete_columns(const Playback& previous) noexcept;
  Replan convert_request(const ViaPoint& via, const VectorView& reference) noexcept;
  Replan join(const MotionState& columns, bool may_blend, const Playback* previous = nullptr,
              const MotionBounds* robot_limits = nullptr) noexcept;

  std::vector<std::string> names_;
  EventSchedule schedule_;
  MotionBounds limits_;
  MotionGenerator generator_;
  ChartConverter converter_;
  MotionState state_;
  // After a switch, discrete columns keep their levels until the new model starts.
  bool holds_levels_ = false;
  Vector held_position_ = state_.position;

  // Workspace.
  ViaPoint request_{.position = state_.position};
  MotionState measured_ = state_;
  Matrix reference_ = generator_.state(), coordinates_ = reference_;
  Matrix targets_ = reference_.topRows(2), gains_ = targets_;
  Vector goal_ = reference_.row(0), shift_ = goal_;
};

}  // namespace kinema::internal
