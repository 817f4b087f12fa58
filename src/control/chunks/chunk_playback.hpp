#pragma once

#include <vector>

#include "control/chunks/chunk_plan.hpp"
#include "control/chunks/overshoot_barrier.hpp"
#include "control/limit_filter.hpp"

namespace kinema::internal {

/// The control thread's part of a `ChunkPlayer`. It integrates the spline of the latest plan, which
/// is the reference of the limit filter. A state is (derivative, column). Only the constructor
/// allocates.
class ChunkPlayback {
 public:
  /// Starts at rest at `position`, within the bounds. `settings` must outlive it, and `empty_plan`
  /// must last until `set_plan`.
  ChunkPlayback(const ChunkSettings& settings, const ChunkPlan& empty_plan,
                const VectorView& position);

  /// Continues on `plan`, which must stay unchanged until the next call.
  void set_plan(const ChunkPlan& plan) noexcept;
  void step(double elapsed) noexcept;
  /// Discrete columns keep their levels. Returns -1, or else a column that cannot brake within the
  /// bounds, and then changes nothing.
  Index reset_state(const VectorView& position, const VectorView& velocity) noexcept;

  [[nodiscard]] const Matrix& state() const noexcept { return filter_.state(); }
  [[nodiscard]] double time() const noexcept {
    return static_cast<double>(knot_) * settings_.knot_spacing + time_since_knot_;
  }
  [[nodiscard]] bool is_finished() const noexcept;
  [[nodiscard]] bool is_discrete(Index column) const noexcept;

 private:
  struct LevelState {
    double switch_time;  // Of the last change of the level.
    double hold_until;   // The plan's levels are ignored before this time.
  };

  void update_jerks() noexcept;
  void update_filter_bounds() noexcept;
  void advance_reference(double time_step) noexcept;
  void brake_columns(bool includes_tracking_columns) noexcept;
  void handle_plan_end() noexcept;
  [[nodiscard]] Index find_level_row() const noexcept;
  void debounce_levels() noexcept;
  void update_levels() noexcept;

  const ChunkSettings& settings_;
  const ChunkPlan* plan_;
  Index knot_ = 0;
  double time_since_knot_ = 0;
  LimitFilter filter_;
  Matrix reference_ = filter_.state();
  Vector jerks_;
  std::vector<PositionRange> ranges_;  // For each column, what its reference stays within.
  MotionBounds filter_bounds_;         // The limits, with the positions narrowed to the targets.
  bool has_new_ranges_ = false;
  std::vector<bool> is_stopped_;  // For each column, whether its reference is constant.
  bool is_active_ = false;        // Whether the plan still applies.
  std::vector<LevelState> level_states_;
  Matrix workspace_ = reference_;
};

}  // namespace kinema::internal
