#include "kinema/control/chunk_player.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "control/chunks/chunk_fusion.hpp"
#include "control/chunks/chunk_playback.hpp"
#include "control/chunks/triple_buffer.hpp"
#include "kinema/core/require.hpp"
#include "kinema/core/text.hpp"

namespace kinema {
namespace {

// Returns `status`, and formats its cause only if the caller passed a `message`.
template <typename... Arguments>
Replan refuse_request(Replan status, std::string* message,
                      std::format_string<const Arguments&...> format,
                      const Arguments&... arguments) {
  if (message != nullptr) {
    *message = format_text(format, arguments...);
  }
  return status;
}

// The same for a cause in one column, whose name is the first argument of `format`.
template <typename... Arguments>
Replan refuse_column(Replan status, std::string* message, const ChunkPlayerOptions& options,
                     Index column,
                     std::format_string<const std::string&, const Arguments&...> format,
                     const Arguments&... arguments) {
  if (message != nullptr) {
    *message = format_text(format, format_dimension(column, options.names), arguments...);
  }
  return status;
}

Replan validate_chunk(const internal::ChunkSettings& settings, const VectorView& times,
                      const MatrixView& actions, std::string* message) {
  if (times.size() == 0) {
    return refuse_request(Replan::invalid, message, "times is empty");
  }
  if (actions.rows() != times.size() || actions.cols() != settings.column_count) {
    return refuse_request(Replan::invalid, message,
                          "actions has shape ({}, {}), expected ({}, {}): a row for each time",
                          actions.rows(), actions.cols(), times.size(), settings.column_count);
  }
  for (Index row = 0; row < times.size(); ++row) {
    if (!std::isfinite(times[row])) {
      return refuse_request(Replan::invalid, message, "times[{}] is {}", row, times[row]);
    }
    if (row > 0 && times[row] <= times[row - 1]) {
      return refuse_request(Replan::invalid, message,
                            "times must increase, but times[{}] is {} after {}", row, times[row],
                            times[row - 1]);
    }
    for (Index column = 0; column < actions.cols(); ++column) {
      if (!std::isfinite(actions(row, column))) {
        return refuse_column(Replan::invalid, message, settings.options, column,
                             "{} is {} in row {} of actions", actions(row, column), row);
      }
    }
  }
  return Replan::accepted;
}

Replan validate_end_time(const ChunkPlayerOptions& options, double end_time, double now,
                         std::string* message) {
  if (end_time < now - options.timeout) {
    return refuse_request(Replan::in_the_past, message,
                          "it ends at {:.6g} s, over {} = {} s before the player's time", end_time,
                          OptionReference{"timeout"}, options.timeout);
  }
  if (end_time > now + options.horizon) {
    return refuse_request(Replan::beyond_the_end, message,
                          "it ends at {:.6g} s, over {} = {} s after the player's time", end_time,
                          OptionReference{"horizon"}, options.horizon);
  }
  return Replan::accepted;
}

}  // namespace

struct ChunkPlayer::Implementation {
  Implementation(const Limits& limits, const VectorView& position,
                 const ChunkPlayerOptions& options)
      : settings(limits, position.size(), options),
        plans(settings),
        shared_position(position.size()),
        fusion(settings),
        position_snapshot(position),
        playback(settings, plans.front(), position),
        state{position, position, position} {
    publish_state();
  }

  void acquire_plan() noexcept {
    if (plans.has_update()) {
      plans.acquire_update();
      playback.set_plan(plans.front());
    }
  }

  void publish_state() noexcept {
    state.position = playback.state().row(0);
    state.velocity = playback.state().row(1);
    state.acceleration = playback.state().row(2);
    for (Index column = 0; column < settings.column_count; ++column) {
      shared_position[column].store(state.position[column], std::memory_order_relaxed);
    }
    shared_time.store(playback.time(), std::memory_order_release);
  }

  const internal::ChunkSettings settings;

  // Shared between the threads. The entries of the position may come from different steps.
  internal::TripleBuffer<internal::ChunkPlan> plans;
  std::vector<std::atomic<double>> shared_position;
  std::atomic<double> shared_time = 0;

  // Of the callers of `add_chunk`, which alone take the mutex.
  std::mutex fusion_mutex;
  internal::ChunkFusion fusion;
  Vector position_snapshot;

  // Of the control thread.
  internal::ChunkPlayback playback;
  MotionState state;
};

ChunkPlayer::ChunkPlayer(const Limits& limits, const VectorView& initial_position,
                         const ChunkPlayerOptions& options)
    : implementation_(std::make_unique<Implementation>(limits, initial_position, options)) {
  const internal::MotionBounds& bounds = implementation_->settings.bounds;
  for (Index column = 0; column < initial_position.size(); ++column) {
    const double value = initial_position[column];
    require(std::isfinite(value) && value >= bounds.min_position[column] &&
                value <= bounds.max_position[column],
            "{} is {} in {}, expected a finite value in [{}, {}]",
            OptionReference{"initial_position"}, value, format_dimension(column, options.names),
            bounds.min_position[column], bounds.max_position[column]);
  }
}

ChunkPlayer::ChunkPlayer(ChunkPlayer&& other) noexcept = default;
ChunkPlayer& ChunkPlayer::operator=(ChunkPlayer&& other) noexcept = default;
ChunkPlayer::~ChunkPlayer() = default;

Replan ChunkPlayer::add_chunk(const VectorView& times, const MatrixView& actions,
                              std::string* message) noexcept {
  Implementation& self = *implementation_;
  Replan status = validate_chunk(self.settings, times, actions, message);
  if (status != Replan::accepted) {
    return status;
  }
  const std::scoped_lock lock(self.fusion_mutex);
  const double now = time();
  status = validate_end_time(self.settings.options, times[times.size() - 1], now, message);
  if (status != Replan::accepted) {
    return status;
  }
  for (Index column = 0; column < actions.cols(); ++column) {
    self.position_snapshot[column] = self.shared_position[column].load(std::memory_order_relaxed);
  }
  if (self.fusion.add_chunk(times, actions, now, self.position_snapshot)) {
    self.fusion.write_plan(self.plans.back());
    self.plans.publish();
  }
  return Replan::accepted;
}

const MotionState& ChunkPlayer::step() noexcept {
  return step(implementation_->settings.options.period);
}

const MotionState& ChunkPlayer::step(double elapsed) noexcept {
  if (elapsed > 0 && elapsed <= max_elapsed) {
    implementation_->acquire_plan();
    implementation_->playback.step(elapsed);
    implementation_->publish_state();
  }
  return state();
}

Replan ChunkPlayer::reset_state(const VectorView& position, const VectorView& velocity,
                                std::string* message) noexcept {
  Implementation& self = *implementation_;
  const Index count = self.settings.column_count;
  const bool has_velocity = velocity.size() > 0;
  if (position.size() != count || (has_velocity && velocity.size() != count)) {
    return refuse_request(Replan::invalid, message, "it has {} values, expected {}",
                          position.size() != count ? position.size() : velocity.size(), count);
  }
  const auto get_velocity = [&](Index column) { return has_velocity ? velocity[column] : 0.0; };
  for (Index column = 0; column < count; ++column) {
    if (!(std::isfinite(position[column]) && std::isfinite(get_velocity(column))) &&
        !self.playback.is_discrete(column)) {
      return refuse_column(Replan::invalid, message, self.settings.options, column,
                           "{} has position {} and velocity {}, expected finite values",
                           position[column], get_velocity(column));
    }
  }
  if (const Index column = self.playback.reset_state(position, velocity); column >= 0) {
    const internal::MotionBounds& bounds = self.settings.bounds;
    return refuse_column(Replan::outside_limits, message, self.settings.options, column,
                         "{} cannot brake from position {:.6g} and velocity {:.6g} within "
                         "positions in [{:.6g}, {:.6g}] and speeds up to {:.6g}",
                         position[column], get_velocity(column), bounds.min_position[column],
                         bounds.max_position[column], bounds.max_derivatives(0, column));
  }
  self.publish_state();
  return Replan::accepted;
}

const MotionState& ChunkPlayer::state() const noexcept {
  return implementation_->state;
}

double ChunkPlayer::time() const noexcept {
  return implementation_->shared_time.load(std::memory_order_acquire);
}

bool ChunkPlayer::finished() const noexcept {
  return !implementation_->plans.has_update() && implementation_->playback.is_finished();
}

std::vector<Index> ChunkPlayer::list_discrete_columns() const {
  std::vector<Index> columns = implementation_->settings.level_columns;
  std::erase_if(columns,
                [&](Index column) { return !implementation_->playback.is_discrete(column); });
  return columns;
}

}  // namespace kinema
